"""Refuse pandas Series that would pair one person's values with another's."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from qvalidate.errors import InputError


def check_aligned(named: Mapping[Any, Any]) -> None:
    """Raise unless those of the values that are Series share one index, in one order."""
    series = [(name, one) for name, one in named.items() if isinstance(one, pd.Series)]
    for name, one in series[1:]:
        first_name, first = series[0]
        if not one.index.equals(first.index):
            raise InputError(
                f"'{first_name}' and '{name}' are pandas Series whose indexes differ, so their "
                "rows may be different people. Line them up with .reindex(), or pass .to_numpy() "
                "of each if they are already in the same order."
            )
