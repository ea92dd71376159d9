"""Give a table's column as one plain value a person, whatever library or file it came from."""

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_list_like

from qvalidate.cohort.columns import Kind
from qvalidate.errors import InputError


def column_values(frame: pd.DataFrame, position: int, kind: Kind) -> pd.Series:
    """Refuse nested cells, and give Arrow's dictionaries as the Categoricals that they are."""
    values = frame.iloc[:, position]
    if any(is_list_like(cell) for cell in values.head(100)):
        raise InputError(f"Column '{values.name}' holds lists, but must hold one value a person.")
    if isinstance(values.dtype, pd.ArrowDtype) and pa.types.is_dictionary(
        values.dtype.pyarrow_dtype
    ):
        return pa.array(values).to_pandas().rename(values.name)
    return values
