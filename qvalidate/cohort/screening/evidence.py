"""Point to evidence without quoting a person's values."""

import numpy as np
import pandas as pd

# With fewer rows than this, a pattern may well be chance.
ENOUGH = 10


def rows_text(mask: np.ndarray, positions: pd.Index) -> str:
    """How many rows are marked, and where the first stands in the user's table."""
    count, first = np.count_nonzero(mask), positions[int(np.argmax(mask))] + 1
    return f"row {first:,}" if count == 1 else f"{count:,} rows (the first is row {first:,})"
