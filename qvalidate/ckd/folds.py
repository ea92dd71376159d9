"""Folds that are prepared once and then serve every model and setting of a search."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from qvalidate.ckd.preparation import Preparation


@dataclass(frozen=True)
class Fold:
    """Prepared training rows, and the held-out rows with their classes and positions."""

    features: np.ndarray
    y: np.ndarray
    held_out: np.ndarray
    held_out_y: np.ndarray
    positions: np.ndarray


def prepare_folds(
    preparation: Preparation, table: pd.DataFrame, y: np.ndarray, folds: int, seed: int
) -> list[Fold]:
    """Stratified folds, each prepared by a copy of `preparation` fitted to its training rows."""
    prepared = []
    for train, test in StratifiedKFold(folds, shuffle=True, random_state=seed).split(table, y):
        own = clone(preparation)
        features = own.fit_transform(table.iloc[train])
        held_out = own.transform_held_out(table.iloc[test])
        prepared.append(Fold(features, y[train], held_out, y[test], test))
    return prepared
