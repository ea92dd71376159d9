"""ROC and precision-recall curves in steps of several people."""

import numpy as np
import pandas as pd

from qvalidate.ckd.explanations import FEWEST

_MOST_POINTS = 200


def roc_steps(y: np.ndarray, risk: np.ndarray) -> pd.DataFrame:
    """Exact points of both curves, several people apart and without their thresholds."""
    _, rank, tied = np.unique(-risk, return_inverse=True, return_counts=True)
    flagged, cases = np.append(0, tied.cumsum()), np.append(0, np.bincount(rank, y).cumsum())
    kept, step = [0], max(FEWEST, len(y) / _MOST_POINTS)
    while (at := int(np.searchsorted(flagged, flagged[kept[-1]] + step))) < len(flagged):
        kept.append(at)
    kept[-1] = len(flagged) - 1
    flagged, cases = flagged[kept], cases[kept]
    others = flagged - cases
    ppv = np.append(np.nan, cases[1:] / flagged[1:])
    rates = {"fpr": others / others[-1], "tpr": cases / cases[-1], "ppv": ppv}
    return pd.DataFrame(rates | {"flagged": flagged, "cases": cases})


def roc_table(curves: dict[str, tuple[np.ndarray, np.ndarray]]) -> pd.DataFrame:
    """The steps for each named pair of outcomes and risks."""
    steps = {name: roc_steps(y.astype(int), risk) for name, (y, risk) in curves.items()}
    return pd.concat(steps, names=["model"]).reset_index("model").reset_index(drop=True)
