"""Do the risks fit the outcome? A weak or miscalibrated model does, so only gross misfit counts."""

import numpy as np

from qvalidate.cohort.columns import Column, header_words
from qvalidate.cohort.screening.evidence import ENOUGH
from qvalidate.cohort.screening.follow_up import ReadOutcome
from qvalidate.cohort.units import unit_hints, years_in
from qvalidate.errors import Refusal, hint


def _by_horizon(outcome: ReadOutcome, horizon: float) -> tuple[np.ndarray, float]:
    """Who has the outcome by the horizon, and a rough risk in which the censored count in part."""
    if outcome.time is None:
        return outcome.event == 1, float(np.mean(outcome.event == 1))
    cases = (outcome.event == 1) & (outcome.time <= horizon)
    followed = np.where(outcome.event == 0, np.minimum(outcome.time / horizon, 1), 1)
    return cases, float(cases.sum() / max(followed.sum(), 1))


def _rough_auc(risk: np.ndarray, cases: np.ndarray) -> tuple[float, float]:
    """The AUC without censoring weights, and its standard error under chance."""
    if cases.all() or not cases.any():
        return np.nan, np.nan
    own, others = risk[cases], np.sort(risk[~cases])
    beaten = sum(np.searchsorted(others, own, side).mean() for side in ("left", "right")) / 2
    return beaten / len(others), ((len(risk) + 1) / (12 * len(own) * len(others))) ** 0.5


def _is_backwards(auc: float, error: float) -> bool:
    return auc < min(0.45, 0.5 - 3 * error)


def _is_near(observed: float, predicted: float) -> bool:
    return predicted / 2 < observed < predicted * 2


def _other_way_round(outcome: ReadOutcome, name: str, may_be_survival: bool) -> dict[str, str]:
    if not may_be_survival:
        return unit_hints(Column(name, "risk"), [])
    if not (unit := outcome.cohort.units.get(name, "").casefold()):
        return unit_hints(Column(name, "risk"), ["survival"])
    opposite = {"survival": "risk", "percent-survival": "percent"}.get(unit, "percent-survival")
    return {f"In place of {unit}": hint("unit", f"{name}={opposite}")}


def _check_direction(
    outcome: ReadOutcome, name: str, risk: np.ndarray, horizon: float, is_column: bool
) -> None:
    cases, observed = _by_horizon(outcome, horizon)
    mean, (auc, error) = risk.mean(), _rough_auc(risk, cases)
    if outcome.codes_are_confirmed or auc > 0.5 + 3 * error:
        return
    mirrored = abs(mean - observed) > max(0.3, 3 * abs(1 - mean - observed))
    named = any(word.startswith("surv") for word in header_words(name))
    # An equation may be far out, as when it is judged on another outcome, but is never mirrored.
    may_be_survival = is_column and (
        _is_backwards(auc, error) or (mirrored and auc < 0.5 + 2 * error) or (named and auc < 0.5)
    )
    # If the flag marks censoring, most of its "events" come after the horizon.
    ever = _rough_auc(risk, outcome.event == 1)
    if may_be_survival or _is_backwards(auc, error) or _is_backwards(*ever):
        suspect = (
            "Either the risks or the event's codes" if may_be_survival else "The event's codes"
        )
        raise Refusal(
            f"People with the outcome do not have higher risks in '{name}'. Its mean is "
            f"{mean:.1%}, and about {observed:.1%} had the outcome. {suspect} seem to be the "
            "wrong way round.",
            outcome.recode_ways() | _other_way_round(outcome, name, may_be_survival),
        )


def _check_time_scale(outcome: ReadOutcome, name: str, mean: float, horizon: float) -> None:
    """Months that never pass 80 look like years, but make nearly all the events come too late."""
    if outcome.time is None or outcome.unit_is_stated:
        return
    column, observed = Column(str(outcome.time_name), "time"), _by_horizon(outcome, horizon)[1]
    for unit in ("months", "weeks", "days"):
        longer = horizon / years_in(unit, column.name)
        cases, rescaled = _by_horizon(outcome, longer)
        fits = longer <= outcome.time.max() * 1.01 and cases.sum() >= ENOUGH
        if fits and observed < mean / 4 and _is_near(rescaled, mean):
            raise Refusal(
                f"'{name}' predicts {mean:.1%}. About {observed:.1%} had the outcome if column "
                f"'{column.name}' holds years, but about {rescaled:.1%} if it holds {unit}.",
                unit_hints(column, [unit]),
            )


def _check_percent(outcome: ReadOutcome, name: str, mean: float, horizon: float) -> None:
    cases, observed = _by_horizon(outcome, horizon)
    if name not in outcome.cohort.units and cases.sum() >= 5 and _is_near(observed, mean / 100):
        raise Refusal(
            f"Column '{name}' has a mean of {mean:.2g}, but about {observed:.2g} of people had the "
            "outcome, which is a hundred times fewer.",
            unit_hints(Column(name, "risk"), ["percent"]),
        )


def check_risks(
    outcome: ReadOutcome, name: str, risk: np.ndarray, horizon: float, *, is_column: bool
) -> None:
    """Refuse risks that fit the outcome only if they, its codes or its times mean something else.

    Everyone needs a risk and an outcome. `is_column` says that the risks were read, not computed.
    """
    if len(risk) < ENOUGH:
        return
    _check_time_scale(outcome, name, risk.mean(), horizon)
    if is_column:
        _check_percent(outcome, name, risk.mean(), horizon)
    if outcome.cohort.units.get(name, "").casefold() not in ("risk", "proportion"):
        _check_direction(outcome, name, risk, horizon, is_column)
