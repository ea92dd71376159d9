"""Rank the classes given to an estimator, by the rules that the studies use for a target."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from qvalidate.ckd.columns import binary_target, labels
from qvalidate.errors import InputError


def rank_classes(y: Any, rows: int, positive: object) -> tuple[np.ndarray, np.ndarray, bool]:
    """The classes with the outcome last, and each person's position among them.

    The third value says whether the labels or `positive` say which class is the outcome.
    """
    if np.shape(y) != (rows,):
        raise InputError("y must hold one known class for each row of X.")
    frame = pd.DataFrame({"y": pd.Series(y).array})
    classes = labels(frame, "y").array.remove_unused_categories()
    if classes.isna().any():
        raise InputError("y must hold one known class for each row of X.")
    knows_outcome = positive is not None
    if knows_outcome:
        classes = binary_target(frame, "y", positive)
    elif len(classes.categories) == 2:
        with suppress(InputError):
            classes, knows_outcome = binary_target(frame, "y"), True
    codes = classes.codes.astype(int)
    return np.asarray(y)[np.unique(codes, return_index=True)[1]], codes, knows_outcome
