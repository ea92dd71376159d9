"""What a study returns."""

from dataclasses import dataclass

import pandas as pd

from qvalidate.ckd.model import KidneyModel
from qvalidate.validation import Result


@dataclass(frozen=True, repr=False, eq=False)
class Study:
    result: Result
    tables: dict[str, pd.DataFrame]
    model: KidneyModel
    people: pd.DataFrame
    risks: pd.DataFrame
