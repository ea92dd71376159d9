"""The six classifiers and the settings that are searched."""

from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

Settings = dict[str, Any]
Grid = dict[str, list[Any]]

TREES = "n_estimators"

_LOGISTIC: Grid = {"C": [1e-4, 1e-3, 1e-2], "l1_ratio": [0, 1]}
_CRITERIA: Grid = {"criterion": ["gini", "entropy"]}
_SMALL_LEAVES: Grid = {"min_samples_leaf": [2, 4, 8], "min_samples_split": [2, 5, 10]}
_BOOSTING: Grid = {
    TREES: [30, 50, 75, 100],
    "max_depth": [3, 5, 7],
    "learning_rate": [0.05, 0.1, 0.2],
    "subsample": [0.6, 0.8],
}
_HELD_BACK: Grid = {
    TREES: [10, 20, 30],
    "max_depth": [1, 3],
    "learning_rate": [0.001, 0.01, 0.05],
    "subsample": [0.3, 0.7],
    "colsample_bytree": [0.3, 0.7],
    "reg_alpha": [1, 10],
    "reg_lambda": [1, 10],
}
GRIDS: dict[str, dict[str, Grid]] = {
    "tawam": {
        "logistic": _LOGISTIC,
        "random_forest": _CRITERIA | _SMALL_LEAVES | {"max_depth": [2, 5, 10], TREES: [10, 30, 50]},
        "decision_tree": _CRITERIA | _SMALL_LEAVES | {"max_depth": [5, 10, 15]},
        "naive_bayes": {"var_smoothing": [1e-4, 1e-3, 1e-2, 1e-1]},
        "xgboost": _BOOSTING | {"min_child_weight": [1, 3, 5], "colsample_bytree": [0.6, 0.8]},
        "lightgbm": _BOOSTING | {"num_leaves": [15, 31, 50]},
    },
    "uci": {
        "logistic": _LOGISTIC,
        "random_forest": _CRITERIA
        | {
            TREES: [10, 30, 50],
            "max_depth": [2, 5],
            "min_samples_leaf": [20, 50],
            "min_samples_split": [40, 80],
            "max_features": ["sqrt", "log2", None],
        },
        "decision_tree": _CRITERIA
        | {
            "max_depth": [2, 3, 4],
            "min_samples_leaf": [30, 70],
            "min_samples_split": [60, 100],
            "ccp_alpha": [0.05, 0.1, 0.2],
        },
        "naive_bayes": {"var_smoothing": [1e-3, 1e-2, 1e-1]},
        "xgboost": _HELD_BACK | {"min_child_weight": [10, 25, 50]},
        "lightgbm": _HELD_BACK | {"num_leaves": [3, 15], "min_child_samples": [50, 200]},
    },
}


def candidates(grid: Grid, limit: int | None, seed: int) -> list[Settings]:
    """The grid's settings in scikit-learn's order, or a seeded sample that takes `limit` fits.

    Tree counts cost no extra fit, so a sample keeps them all.
    """
    fits = list(ParameterGrid({name: grid[name] for name in grid if name != TREES}))
    if limit is not None and limit < len(fits):
        fits = [fits[i] for i in np.random.default_rng(seed).choice(len(fits), limit, False)]
    return [settings for settings in ParameterGrid(grid) if without_trees(settings) in fits]


def without_trees(settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if name != TREES}


def build(model: str, settings: Settings, seed: int) -> Any:
    """An unfitted classifier that uses one thread."""
    if model == "logistic":
        if settings["l1_ratio"] == 0:
            return LogisticRegression(max_iter=1000, **settings)
        # liblinear penalises the intercept too, unless it is scaled far up.
        return LogisticRegression(
            solver="liblinear", intercept_scaling=1e4, random_state=seed, **settings
        )
    if model == "naive_bayes":
        return GaussianNB(**settings)
    if model == "decision_tree":
        return DecisionTreeClassifier(random_state=seed, **settings)
    if model == "random_forest":
        return RandomForestClassifier(random_state=seed, **settings)
    if model == "xgboost":
        return XGBClassifier(random_state=seed, n_jobs=1, **settings)
    # LightGBM ignores `subsample` unless it is told how often to draw.
    return LGBMClassifier(random_state=seed, n_jobs=1, subsample_freq=1, verbose=-1, **settings)


def raw_output(model: str, fitted: Any, features: np.ndarray) -> np.ndarray:
    """What SHAP explains and recalibration maps: log-odds, or a probability (see `is_log_odds`)."""
    if model == "xgboost":
        return fitted.predict(features, output_margin=True).astype(float)
    if model == "lightgbm":
        return fitted.booster_.predict(features, raw_score=True)
    if model == "logistic":
        return fitted.decision_function(features)
    return fitted.predict_proba(features)[:, 1]


def is_log_odds(model: str) -> bool:
    return model in ("logistic", "xgboost", "lightgbm")
