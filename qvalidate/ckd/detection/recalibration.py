"""Map a model's output to calibrated risks."""

import numpy as np
from sklearn.linear_model import LogisticRegression


def platt(output: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The intercept and slope that turn `output` into calibrated log-odds.

    Platt's targets lie just inside 0 and 1, which keeps both finite if the classes are separated.
    """
    cases = y.sum()
    target = np.where(y == 1, (cases + 1) / (cases + 2), 1 / (len(y) - cases + 2))
    centre, spread = output.mean(), output.std()
    if spread < 1e-9:
        return float(np.log(target.mean() / (1 - target.mean()))), 0.0
    fit = LogisticRegression(C=1e8, tol=1e-8).fit(
        np.tile((output - centre) / spread, 2)[:, None],
        np.repeat([1, 0], len(y)),
        sample_weight=np.concatenate([target, 1 - target]),
    )
    slope = fit.coef_[0, 0] / spread
    return float(fit.intercept_[0] - slope * centre), float(slope)
