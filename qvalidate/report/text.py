"""Numbers and labels as a reader sees them."""

import pandas as pd


def cell(value: object) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
