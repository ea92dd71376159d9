"""The sixteen baselines, and the KDIGO rule."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from qvalidate.ckd import clinical
from qvalidate.ckd.columns import numbers
from qvalidate.ckd.tiers.search import classifier

# eGFR is computed from creatinine, and ACR from urine albumin, so those define the tier too.
DEFINING = re.compile(
    r"(ckd_)?stage|e?gfr.*|u?acr(_.*)?|scr|(serum_|urine_)?creatinine.*|urine_albumin.*",
    re.IGNORECASE,
)


def baselines(seed: int) -> dict[str, Any]:
    """Each baseline unfitted, on one thread and otherwise at its library's defaults."""

    def penalised(l1_ratio: float) -> LogisticRegression:
        return LogisticRegression(solver="saga", l1_ratio=l1_ratio, max_iter=300, random_state=seed)

    def with_probabilities(model: Any) -> CalibratedClassifierCV:
        return CalibratedClassifierCV(model, cv=3, ensemble=False)

    forest = ensemble.RandomForestClassifier(random_state=seed)
    logistic = LogisticRegression(max_iter=1000)
    members = [("forest", forest), ("xgboost", classifier({}, seed)), ("logistic", logistic)]
    return {
        "random_forest": forest,
        "xgboost_default": classifier({}, seed),
        "decision_tree": DecisionTreeClassifier(random_state=seed),
        "svm": with_probabilities(SVC()),
        "mlp": MLPClassifier(random_state=seed),
        "logistic": logistic,
        "ridge": with_probabilities(RidgeClassifier()),
        "lasso": penalised(1),
        "elastic_net": penalised(0.5),
        "lightgbm": LGBMClassifier(random_state=seed, n_jobs=1, verbose=-1),
        "catboost": CatBoostClassifier(
            iterations=200, random_seed=seed, thread_count=1, verbose=0, allow_writing_files=False
        ),
        "gradient_boosting": ensemble.GradientBoostingClassifier(random_state=seed),
        "knn": KNeighborsClassifier(),
        "naive_bayes": GaussianNB(),
        "voting": ensemble.VotingClassifier(members, voting="soft"),
        "stacking": ensemble.StackingClassifier(members, LogisticRegression(max_iter=1000), cv=3),
    }


BASELINES = tuple(baselines(0))


def probabilities(model: Any, features: np.ndarray, y: np.ndarray, test: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings():
        # Baselines are untuned on purpose, their numbers of iterations included.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return np.asarray(model.fit(features, y).predict_proba(test), float).clip(0, 1)


def _first(frame: pd.DataFrame, *names: str) -> str | None:
    found = {column.casefold(): column for column in frame}
    return next((found[name] for name in names if name in found), None)


def kdigo_categories(frame: pd.DataFrame) -> np.ndarray | None:
    """Each person's G and A category, NaN where unknown; None if the table cannot give them."""
    gfr = np.full(len(frame), np.nan)
    if name := _first(frame, "egfr", "egfr_2021"):
        gfr = clinical.gfr_category(numbers(frame, name))
    if name := _first(frame, "stage"):
        # Stage 3 does not say whether it is 3a or 3b, and is read as the commoner 3a.
        stages = {"1": 0, "2": 1, "3": 2, "3a": 2, "3b": 3, "4": 4, "5": 5}
        written = frame[name].astype("string").str.replace(r"^\D+|\.0$", "", regex=True)
        gfr = np.where(np.isnan(gfr), clinical.on_scale(written, stages), gfr)
    albuminuria = np.full(len(frame), np.nan)
    if name := _first(frame, "acr", "uacr", "uacr_mg_g", "uacr_mg_mmol"):
        if not pd.api.types.is_numeric_dtype(frame[name]):
            albuminuria = clinical.on_scale(frame[name], clinical.ALBUMINURIA)
        elif frame[name].nunique() > 3:
            # KDIGO's own bands in mg/mmol are 3 and 30.
            factor = 10 if name.casefold().endswith("mmol") else 1
            albuminuria = clinical.albuminuria_category(factor * numbers(frame, name))
    categories = np.column_stack([gfr, albuminuria])
    return None if np.isnan(categories).all(axis=0).any() else categories


def kdigo_rule(training: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The heat map's tier, with certainty. An unknown category is the training rows' commonest."""
    commonest = [np.bincount(c[~np.isnan(c)].astype(int), minlength=1).argmax() for c in training.T]
    gfr, albuminuria = np.where(np.isnan(test), commonest, test).T
    return np.eye(len(clinical.TIERS))[clinical.tier_codes(gfr, albuminuria)]
