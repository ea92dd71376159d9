"""Evaluate a population's models at one horizon: outcomes once, then each completed data set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from qvalidate.cohort.screening.follow_up import cut_at_horizon
from qvalidate.errors import InputError, NotEstimableError, Refusal
from qvalidate.estimators.estimate import Array, Estimate
from qvalidate.estimators.outcome import FollowUp, Outcome
from qvalidate.metrics import tidy
from qvalidate.metrics.measure import Measures, Plan, measure, outcome_metrics, stack
from qvalidate.metrics.parity import heterogeneity_table, parity_table
from qvalidate.metrics.tidy import OVERALL
from qvalidate.parallel import thread_map
from qvalidate.results.cautions import BIASED_GROUP
from qvalidate.validation import follow_up as follow_up_tables
from qvalidate.validation.censoring_check import CensoringCheck, by_risk
from qvalidate.validation.fitted_time import check_time_scale
from qvalidate.validation.groups import GroupMembers
from qvalidate.validation.horizon import check_reach, earlier_horizon, require_support
from qvalidate.validation.monte_carlo import largest_error
from qvalidate.validation.population import Population
from qvalidate.validation.recalibration import Recalibrator
from qvalidate.validation.refit import allow_for_refit
from qvalidate.validation.sources import compared_pairs

Output = TypeVar("Output")

# Below this many people a group is mostly Python's own work, which threads only slow down.
_WORTH_A_THREAD = 10_000
# With no more different risks than this, exact summaries could be solved for the count at each.
FEW_VALUES = 20


@dataclass(frozen=True)
class _GroupOutcome:
    """`outcome` is None, with the reason in `note`, if the group has no estimates."""

    events: int
    outcome: Outcome | None = None
    metrics: dict[str, Estimate] = field(default_factory=dict)
    note: str = ""

    def value(self, metric: str) -> float:
        return self.metrics[metric].value if self.outcome else np.nan


def _group_outcome(follow_up: FollowUp) -> _GroupOutcome:
    try:
        outcome = Outcome(follow_up)
        require_support(outcome)
    except NotEstimableError as error:
        return _GroupOutcome(follow_up.timeline().events, note=str(error))
    return _GroupOutcome(outcome.timeline.events, outcome, outcome_metrics(outcome))


def _curve_thresholds(observed_risk: float, thresholds: tuple[float, ...]) -> Array:
    """Whole percentages to 50, or to 99 where higher thresholds matter; and the chosen ones."""
    last = 99 if observed_risk > 0.25 or max(thresholds, default=0) > 0.5 else 50
    return np.union1d(np.arange(1, last + 1) / 100, thresholds)


class Evaluation:
    """`risk` is given if censoring is to be modelled on it."""

    def __init__(
        self,
        population: Population,
        horizon: float,
        thresholds: tuple[float, ...],
        risk: Array | None = None,
    ):
        self.population, self.horizon = population, horizon
        settings = population.settings
        time, self.cut = population.time, 0
        if time is not None:
            cut = cut_at_horizon(time, population.event, horizon)
            time, self.cut = np.where(cut, horizon, time) if cut.any() else time, int(cut.sum())
            column = str(population.sources[0].time)
            check_reach(time, population.event, horizon, column, column in settings.unit)
        self.follow_up = FollowUp(time, population.event, horizon, population.weights)
        self.cox_coefficients = pd.Series(dtype=float)
        if population.covariates is not None:
            covariates, self.cox_coefficients = follow_up_tables.censoring_covariates(
                self.follow_up, population.covariates, settings.censoring_model
            )
            self.follow_up = replace(self.follow_up, covariates=covariates)
        elif risk is not None and time is not None:
            self.follow_up = replace(self.follow_up, covariates=by_risk(self.follow_up, risk))

        self.outcomes = self._by_group(
            lambda _, group: _group_outcome(self.follow_up.take(group.rows))
        )
        if (overall := self.outcomes[0].outcome) is None:
            advice = "Choose an earlier horizon, fewer censoring covariates, or bands for them."
            if population.covariates is None:
                advice = earlier_horizon(self.follow_up.timeline())
            raise NotEstimableError(
                f"{population.title} cannot be validated at {horizon:g} years: "
                f"{self.outcomes[0].note}. {advice}"
            )
        self.overall = overall
        curve = _curve_thresholds(self.outcomes[0].value("observed_risk"), thresholds)
        pairs = compared_pairs(population.sources, bool(settings.recalibrate))
        self.plan = Plan(thresholds, curve, settings.extra_metric, pairs)
        self.recalibrator = settings.recalibrate and Recalibrator(
            self.follow_up,
            self.overall,
            settings.recalibrate,
            population.attributes.get(settings.recalibrate_by or ""),
            settings.seed,
        )
        self._lines: dict[str, list[Array]] = {source.name: [] for source in population.sources}
        self._censoring = {
            source.name: CensoringCheck(self.follow_up, overall) for source in population.sources
        }
        self.few_values: dict[str, bool] = {}
        self._measures: list[Measures | str] = []

    def _by_group(self, function: Callable[[int, GroupMembers], Output]) -> list[Output]:
        groups = self.population.groups
        order = sorted(range(len(groups)), key=lambda at: -groups[at].n)
        large = sum(group.n >= _WORTH_A_THREAD for group in groups)

        def run(chosen: list[int], jobs: int | None) -> list[Output]:
            return thread_map(lambda at: function(at, groups[at]), chosen, jobs)

        outputs = run(order[:large], self.population.settings.jobs) + run(order[large:], 1)
        return [outputs[rank] for rank in np.argsort(order)]

    def _check_censoring(self, model: str, risk: Array) -> None:
        population = self.population
        biased = self._censoring[model].add(risk).matters
        if biased and self.recalibrator and population.settings.censoring_model == "auto":
            raise Refusal(
                f"Who is censored depends on the risk from {model}, which would bias its "
                "recalibration.",
                {
                    "To allow for that": "--censoring-model risk",
                    "To recalibrate all the same": "--censoring-model strata",
                },
            )
        if self._measures:
            return
        for group, known in zip(population.groups[1:], self.outcomes[1:], strict=True):
            own, tests = self.follow_up.take(group.rows), len(population.groups)
            if (
                known.outcome
                and CensoringCheck(own, known.outcome, tests).add(risk[group.rows]).matters
            ):
                population.withhold_verdict(group.attribute, group.label, *BIASED_GROUP)

    def add(self, table: pd.DataFrame) -> None:
        """Measure every group in one completed data set."""
        risks, apparent, ranked_as = {}, {}, {}
        for source in self.population.sources:
            if source.fitted and not self._measures:
                time = self.population.time
                check_time_scale(
                    source.fitted,
                    table,
                    horizon=self.horizon,
                    observed=self.outcomes[0].value("observed_risk"),
                    longest=self.horizon if time is None else time.max(),
                    cohort_unit=self.population.settings.unit.get(source.time or "", "years"),
                )
            risks[source.name] = risk = source.predict(
                self.population.seen_by(source, table), self.horizon
            )
            if undefined := np.count_nonzero(np.isnan(risk)):
                raise InputError(
                    f"{source.name} gives no risk for {undefined:,} eligible people, as a term "
                    "is undefined for them. Give that input a range in the equation file."
                )
            self._check_censoring(source.name, risk)
            if source.name not in self.few_values:
                self.few_values[source.name] = len(pd.unique(risk)) <= FEW_VALUES
            if self.recalibrator:
                name, refit = f"{source.name}_recalibrated", self.recalibrator.refit(risk)
                self._lines[source.name].append(refit.lines)
                risks[name], apparent[name] = refit.validated, refit.apparent
                if refit.keeps_order:
                    ranked_as[name] = source.name

        def measure_group(at: int, group: GroupMembers) -> Measures | str:
            known = self.outcomes[at]
            if known.outcome is None:
                return known.note
            own = {model: risk[group.rows] for model, risk in risks.items()}
            # One line cannot reorder people. That the folds' lines differ would only add noise.
            one_line = self.population.settings.recalibrate_by in (None, group.attribute)
            measures = measure(
                known.outcome, known.metrics, own, self.plan, ranked_as if one_line else {}
            )
            if apparent:
                own = {model: risk[group.rows] for model, risk in apparent.items()}
                unpaired = replace(self.plan, pairs=())
                allow_for_refit(measures, measure(known.outcome, known.metrics, own, unpaired, {}))
            return measures

        self._measures.append(stack(self._by_group(measure_group)))

    def monte_carlo_error(self) -> float:
        """Of the data sets so far, as a share of the standard error where that is largest."""
        events = np.array([known.events for known in self.outcomes])
        return largest_error([one for one in self._measures if isinstance(one, Measures)], events)

    def _groups(self) -> pd.DataFrame:
        attributes = self.population.attributes
        rows = [
            {
                "attribute": group.attribute,
                "group": group.label,
                "reference": attributes[group.attribute].reference if at else OVERALL,
                "n": group.n,
                "events": known.events,
                **(follow_up_tables.describe_weights(known.outcome) if known.outcome else {}),
                "unjudged": self.population.unjudged.get((group.attribute, group.label), ""),
                "note": known.note,
            }
            for at, (group, known) in enumerate(
                zip(self.population.groups, self.outcomes, strict=True)
            )
        ]
        return pd.DataFrame(rows)

    def _outcome_tables(self, groups: pd.DataFrame, ask_r: bool) -> dict[str, pd.DataFrame]:
        if self.overall.binary:
            return {"groups": groups}
        ours, weighted = (
            np.array([known.value(metric) for known in self.outcomes])
            for metric in ("aalen_johansen_risk", "weighted_km_risk")
        )
        rows = [group.rows for group in self.population.groups]
        in_r = (
            follow_up_tables.survfit_risks(self.follow_up, rows, ~np.isnan(ours)) if ask_r else None
        )
        coefficients = self.cox_coefficients.rename_axis("term").rename("log_hazard_ratio")
        return {
            "groups": groups,
            "agreement": follow_up_tables.agreement_table(
                groups, ours, weighted, self.overall.marginal, in_r
            ),
            "incidence": follow_up_tables.incidence_table(self.overall),
            "censoring_model": coefficients.reset_index(),
        }

    def tables(self, ask_r: bool) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each part of each table, pooled over the data sets that were added."""
        groups, measures = self._groups(), stack(self._measures)
        outcome_tables = self._outcome_tables(groups, ask_r)
        for model, check in self._censoring.items():
            yield (
                "censoring_check",
                tidy.labelled(check.table(), model=model, horizon=self.horizon),
            )
        for (kind, name), block in measures.blocks.items():
            names = {"model": name}
            if kind == "comparison":
                names = dict(zip(("model", "versus"), name, strict=True))
                parts = {"comparison": tidy.comparison_table(block, measures.keys[kind], groups)}
            elif kind == "metrics":
                keys, band = measures.keys[kind], self.population.settings.parity_band
                pooled = tidy.pool_metrics(block, keys, groups)
                parts = outcome_tables | {
                    "metrics": tidy.metrics_table(block, pooled, keys, groups),
                    "parity": parity_table(block, pooled, keys, groups, band),
                    "heterogeneity": heterogeneity_table(block, pooled, keys, groups),
                }
                if self.recalibrator and name in self._lines:
                    parts["recalibration"] = self.recalibrator.table(self._lines[name])
            elif kind == "bins":
                parts = {"calibration": tidy.calibration_table(block, groups)}
            elif kind == "curve":
                parts = {"calibration_curves": tidy.curve_table(block, groups)}
            else:
                thresholds = self.plan.curve_thresholds
                parts = {"decision_curves": tidy.decision_table(block, thresholds, groups)}
            for table, part in parts.items():
                yield table, tidy.labelled(part, **names, horizon=self.horizon)
