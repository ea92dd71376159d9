"""Check that two sides gave the same answers.

An answer maps a name that ends in "/kind" to a figure: its `value`, and perhaps `se` and `n`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Answer = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Tolerance:
    """`allowed` gives the largest difference from our figure. `se` is relative, if compared."""

    text: str
    allowed: Callable[[Mapping[str, Any]], float]
    se: float | None = None


@dataclass(frozen=True)
class Agreement:
    agrees: bool
    text: str


def absolute(limit: float, se: float | None = None) -> Tolerance:
    text = f"{limit:g}" + (f" (standard errors {se:.0%})" if se else "")
    return Tolerance(text, lambda figure: limit, se)


def standard_errors(count: float) -> Tolerance:
    return Tolerance(f"{count:g} SE", lambda figure: count * figure["se"])


ONE_PERSON = Tolerance("two people's share of the bin", lambda figure: 2 / figure["n"])
_DRAWS = Tolerance("0.03 + 6/sqrt(gaps)", lambda figure: 0.03 + 6 / math.sqrt(figure["n"]))
IMPUTED = {"mean": _DRAWS, "sd": _DRAWS, "correlation": _DRAWS}


def _known(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def compare(ours: Answer, theirs: Answer, tolerances: Mapping[str, Tolerance]) -> Agreement:
    """Compare every figure of theirs that is of a listed kind.

    A figure that either side lacks fails, unless a report withheld it as a small count.
    """
    used: dict[str, float] = {}
    for name, other in theirs.items():
        if not (tolerance := tolerances.get(name.rpartition("/")[2])):
            continue
        figure = ours.get(name, {})
        if figure.get("withheld") or other.get("withheld"):
            continue
        if not (_known(figure.get("value")) and _known(other["value"])):
            return Agreement(False, f"one side has no value for {name}")
        gap = abs(figure["value"] - other["value"])
        used[name] = gap and gap / max(tolerance.allowed(figure), 1e-300)
        if tolerance.se and "se" in other:
            used[f"the standard error of {name}"] = (
                abs(other["se"] / figure["se"] - 1) / tolerance.se
            )
    if not used:
        return Agreement(False, "there was nothing to compare")
    worst = max(used, key=lambda name: used[name] if _known(used[name]) else math.inf)
    kinds: dict[str, list[str]] = {}
    for kind, tolerance in tolerances.items():
        kinds.setdefault(tolerance.text, []).append(kind)
    limits = "; ".join(f"{', '.join(names)} within {text}" for text, names in kinds.items())
    return Agreement(
        used[worst] <= 1,
        f"{limits}. Figures compared: {len(used)}; the worst, {worst}, "
        f"differs by {used[worst]:.2g} of its tolerance",
    )
