"""Whether a cohort's follow-up can answer for a horizon that lies past its last time."""

from qvalidate.errors import InputError, Refusal, hint
from qvalidate.estimators.estimate import Array
from qvalidate.estimators.timeline import CENSORED, TIME_DECIMALS

# A horizon this many times the whole follow-up is more likely in another unit.
_FAR_PAST = 4


def check_reach(time: Array, event: Array, horizon: float, column: str, unit_stated: bool) -> None:
    """Allow a horizon past the last time only where every outcome is known."""
    last = time.max()
    if horizon <= last + 10.0**-TIME_DECIMALS:
        return
    past = f"The horizon, {horizon:g}, is past the last follow-up time, {last:g}"
    if (event == CENSORED).any():
        raise InputError(f"{past}. Choose an earlier horizon, or check that both are in years.")
    if horizon > _FAR_PAST * last and not unit_stated:
        raise Refusal(
            f"{past}, by so much that they seem to have different units.",
            {
                "If the horizon is in another unit": "--horizon YEARS",
                "If both are in years": hint("unit", f"{column}=years"),
            },
        )
