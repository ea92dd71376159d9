"""How a kind of number is written for a reader."""

from math import isinf, isnan
from typing import NamedTuple

MINUS, DASH = "\N{MINUS SIGN}", "\N{EN DASH}"


class Format(NamedTuple):
    digits: int
    scale: int = 1
    unit: str = ""

    def bare(self, value: float) -> str:
        if isnan(value):
            return DASH
        text = "∞" if isinf(value) else f"{abs(value) * self.scale:,.{self.digits}f}"
        return MINUS + text if value < 0 and text.strip("0.") else text

    def __call__(self, value: float) -> str:
        return self.bare(value) + ("" if isnan(value) else self.unit)


COUNT, RATIO, PERCENT = Format(0), Format(2), Format(1, 100, "%")
PER_THOUSAND = Format(1, 1000)
THREE_PLACES = Format(3)
# The report gives it a second decimal place where the outcome is rare.
RISK_PERCENT = Format(1, 100, "%")
