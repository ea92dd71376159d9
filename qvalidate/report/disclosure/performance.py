"""The tables of one model at one horizon, given which of its groups' counts are shown."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from qvalidate.estimators.estimate import Array
from qvalidate.estimators.scales import Z
from qvalidate.report.disclosure import estimates
from qvalidate.report.disclosure.cells import ROUNDED, add_note, is_small
from qvalidate.report.disclosure.census import Census, Outcomes
from qvalidate.report.disclosure.estimates import HIDDEN
from qvalidate.report.disclosure.risk_scale import Edges, RiskScale
from qvalidate.report.disclosure.verdicts import Verdicts

# Past these, rounding would show more of itself than of the curve.
_STEPS_IN_A_CURVE = 10
_MOST_ERROR_IN_AVOIDED = 0.01


def group_facts(census: Census, outcomes: Outcomes) -> dict[str, Array]:
    """For each group: whether each kind of count is shown, and whether it has `enough` people."""
    facts = {kind: census.is_shown(cells) for kind, cells in outcomes.cells.items()}
    counts = np.array([outcomes.values[k] for k in ("n", "events", "non_events", "controls")])
    facts["enough"] = ~is_small(counts, census.ledger.limit).any(axis=0)
    # "None of these three people had the outcome" is about each of them.
    for kind in outcomes.cells:
        facts[kind] &= ~is_small(counts[0], census.ledger.limit)
    facts["whole"] = facts["enough"] & facts["n"] & facts["events"]
    facts["weights"] = facts["whole"] & facts["censored"]
    return facts


class Performance:
    """`rows` are this model and horizon's positions in each table."""

    def __init__(
        self, census: Census, outcomes: Outcomes, verdicts: Verdicts, rows: Mapping[str, Array]
    ) -> None:
        self.outcomes, self._verdicts, self._rows = outcomes, verdicts, rows
        self._groups, self._limit = outcomes.groups, census.ledger.limit
        self.facts = facts = group_facts(census, outcomes)
        self._parts = {name: verdicts.tables[name].iloc[at] for name, at in rows.items()}
        totals = np.column_stack([facts["events"], facts["non_events"] & facts["enough"]])
        self._scale = RiskScale(outcomes, totals, self._parts["decision_curves"], self._limit)
        self._merged = np.zeros(len(totals), bool)

    def cut(self, earlier: list[Edges]) -> Array:
        """Settle the thresholds, bins and curve. Returns which calibration rows start a bin."""
        self._scale.release_thresholds(self._parts["metrics"])
        starts = self._scale.release_bins(self._parts["calibration"], earlier)
        self._scale.release_curve()
        self._merged[self._groups.rows_of(self._parts["calibration"])[~starts]] = True
        return starts

    def precision(self, table: pd.DataFrame, column: str = "group") -> Array:
        """How precisely each row's metric can be shown for the group named in `column`."""
        rows = self._groups.rows_of(table, column)
        facts = {name: self.facts[name][rows] for name in ("enough", "n", "events", "competing")}
        facts["cases"], facts["controls"] = self._scale.shown(rows, table["threshold"]).T
        decimals = estimates.precision(table["metric"], facts)
        coarse = (table["metric"] == "ece").to_numpy() & self._merged[rows]
        n = self.outcomes.values["n"][rows[coarse]]
        decimals[coarse] = np.minimum(decimals[coarse], estimates.ece_precision(n, self._limit))
        return np.where(rows < 0, HIDDEN, decimals)

    def _show(self, table: str, **parts: str) -> None:
        """Show each part of a row where that fact holds for its group."""
        if len(self._rows[table]):
            rows = self._groups.rows_of(self._parts[table])
            shown = {part: self.facts[fact][rows] & (rows >= 0) for part, fact in parts.items()}
            self._verdicts.show(table, self._rows[table], **shown)

    def judge(self) -> None:
        verdicts, rows, parts = self._verdicts, self._rows, self._parts
        counts = {"n": "n", "events": "events"}
        self._show(
            "groups", **counts, competing="competing", censored="censored", weights="weights"
        )
        self._show("metrics", **counts)
        self._show("calibration", **counts, values="whole")
        self._show("calibration_curves", values="whole")
        self._show("agreement", values="whole")
        self._show("decision_curves", treat_all="whole")
        verdicts.show("censoring_model", rows["censoring_model"], values=self.facts["weights"][0])

        self._judge_curves()

        decimals = self.precision(parts["metrics"])
        verdicts.show_values("metrics", rows["metrics"], decimals)
        if len(parity := parts["parity"]):
            least = np.minimum(self.precision(parity), self.precision(parity, "reference"))
            verdicts.show_values("parity", rows["parity"], least)
        if len(tests := parts["heterogeneity"]):
            least = estimates.heterogeneity_precision(tests, parts["metrics"], decimals)
            verdicts.show_values("heterogeneity", rows["heterogeneity"], least)
            # Holm's method can copy one test's adjusted p-value to the next.
            adjusted = tests["p_adjusted"].to_numpy(float)
            copied = np.isin(adjusted, adjusted[least == HIDDEN]) & (adjusted < 1)
            verdicts.show(
                "heterogeneity", rows["heterogeneity"], adjusted=(least > HIDDEN) & ~copied
            )
        if len(lines := parts["recalibration"]):
            verdicts.show("recalibration", rows["recalibration"], values=self._safe_lines(lines))

    def _judge_curves(self) -> None:
        """A point whose counts are withheld may keep its net benefit, to the nearest few cases."""
        curves, at = self._parts["decision_curves"], self._rows["decision_curves"]
        rows, thresholds = self._groups.rows_of(curves), curves["threshold"]
        exact = np.asarray(self._scale.shown(rows, thresholds).all(axis=1))
        rounded = ~exact & self._scale.blurred(rows, thresholds) & self.facts["whole"][rows]
        rounded &= self.outcomes.values["events"][rows] >= _STEPS_IN_A_CURVE * self._limit
        step = self._limit / self.outcomes.values["n"][rows]
        odds = (thresholds / (1 - thresholds)).to_numpy()
        benefit = np.round(curves["net_benefit"].to_numpy(float) / step) * step
        # From the rounded value: a second rounding of the true one would narrow it down.
        avoided = (benefit - curves["treat_all"].to_numpy(float)) / odds
        table = self._verdicts.tables["decision_curves"]
        values = np.column_stack([benefit, avoided])[rounded]
        table.loc[at[rounded], ["net_benefit", "interventions_avoided"]] = values
        add_note(table, table.index.isin(at[rounded]), ROUNDED)
        self._verdicts.show(
            "decision_curves",
            at,
            exact=exact,
            benefit=exact | rounded,
            avoided=exact | (rounded & (step / 2 / odds <= _MOST_ERROR_IN_AVOIDED)),
        )

    def _safe_lines(self, lines: pd.DataFrame) -> Array:
        rows = self._groups.rows_of(lines)
        # A group outside `by` has no counts here, but its intercept's variance is near 1 / events.
        se = (lines["intercept_upper"] - lines["intercept_lower"]).to_numpy(float) / (2 * Z)
        return np.where(rows < 0, se**2 * 2 * self._limit < 1, self.facts["whole"][rows])

    def judge_comparison(
        self, versus: "Performance", census: Census, shared: Outcomes, rows: Array
    ) -> None:
        """`shared` counts the people on whom the two models were compared."""
        table = self._verdicts.tables["comparison"].iloc[rows]
        groups = shared.groups.rows_of(table)
        facts = {name: holds[groups] for name, holds in group_facts(census, shared).items()}
        either = {"cases": facts["events"], "controls": facts["non_events"] & facts["enough"]}
        own = estimates.precision(table["metric"], facts | either)
        least = np.minimum.reduce([own, self.precision(table), versus.precision(table)])
        controls = np.fmin(shared.values["controls"], shared.values["non_events"])[groups]
        least[estimates.few_reclassified(table, controls, self._limit)] = HIDDEN
        self._verdicts.show_values("comparison", rows, least)
        self._verdicts.show("comparison", rows, n=facts["n"], events=facts["events"])
