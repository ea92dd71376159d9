"""Limits, set well above real use, past which input is refused before any work starts."""

from qvalidate.errors import InputError

MAX_GROUPS = 2000
MAX_LEVELS = 50
MAX_IMPUTATIONS = 200
MAX_ITERATIONS = 200
MAX_THRESHOLDS = 100
MAX_HORIZONS = 20
MAX_YEARS = 125
MAX_SIMULATED = 10_000_000


def check_count(name: str, value: object, low: int, high: int) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    if isinstance(value, bool) or value not in range(low, high + 1):
        raise InputError(f"{name} must be a whole number from {low} to {high}; got {value!r}.")
