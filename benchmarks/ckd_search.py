"""Time the kidney searches against the usual way to write them. Every side uses one thread.

python benchmarks/ckd_search.py [--only nested|tpe] [--full]
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import optuna
import pandas as pd
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, train_test_split
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from qvalidate import ckd
from qvalidate.ckd.columns import typed_predictors
from qvalidate.ckd.detection import classifiers
from qvalidate.ckd.tiers import search
from qvalidate.ckd.tiers.estimator import new_preparation

SEED = 1


class Clock:
    """Adds up the wall and CPU seconds of the calls that it makes."""

    def __init__(self) -> None:
        self.seconds = np.zeros(2)

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.seconds -= time.perf_counter(), time.process_time()
        result = function(*arguments)
        self.seconds += time.perf_counter(), time.process_time()
        return result


def show(peer_name: str, peer: Clock, ours: Clock) -> None:
    for name, clock in ((peer_name, peer), ("qvalidate", ours)):
        print(f"  {name:<14} {clock.seconds[0]:7.1f} s wall {clock.seconds[1]:7.1f} s CPU")
    wall, cpu = peer.seconds / ours.seconds
    print(f"  {'ratio':<14} {wall:7.1f} x wall {cpu:7.1f} x CPU")


def first_best(results: dict[str, Any]) -> int:
    # GridSearchCV would let rounding error decide between settings with equal AUCs.
    return int(results["mean_test_score"].round(12).argmax())


def nested(outer_folds: int, candidates: int) -> None:
    frame = ckd.synthetic.detection()
    table, y = typed_predictors(frame.drop(columns=["id", "ckd"])), frame["ckd"].to_numpy()
    settings = classifiers.candidates(classifiers.GRIDS["tawam"]["xgboost"], candidates, SEED)
    grid = [{f"model__{name}": [value] for name, value in one.items()} for one in settings]
    steps = [("prepare", ckd.Preparation()), ("smote", SMOTE(random_state=SEED))]
    plain = GridSearchCV(
        Pipeline([*steps, ("model", XGBClassifier(random_state=SEED, n_jobs=1))]),
        grid,
        scoring="roc_auc",
        cv=StratifiedKFold(5, shuffle=True, random_state=SEED),
        refit=first_best,
    )
    detector = ckd.Detector(smote=True, calibration="none", candidates=candidates, seed=SEED)
    peer, ours, same, gap = Clock(), Clock(), 0, 0.0
    for train, test in StratifiedKFold(outer_folds, shuffle=True, random_state=SEED).split(
        table, y
    ):
        peer(plain.fit, table.iloc[train], y[train])
        expected = peer(plain.predict_proba, table.iloc[test])
        ours(detector.fit, table.iloc[train], y[train])
        gap = max(gap, np.abs(ours(detector.predict_proba, table.iloc[test]) - expected).max())
        same += detector.best_params_ == settings[plain.best_index_]
    print(f"XGBoost with SMOTE: {len(y)} people, {outer_folds} x 5 folds, {len(grid)} settings")
    show("GridSearchCV", peer, ours)
    print(f"  same choice in {same} of {outer_folds} folds; risks differ by at most {gap:.1e}")


def plain_optuna(table: pd.DataFrame, y: np.ndarray, trials: int, seed: int) -> tuple[Any, float]:
    def pipeline(settings: dict[str, Any]) -> Pipeline:
        model = XGBClassifier(random_state=seed, n_jobs=1, **settings)
        return Pipeline([("prepare", new_preparation(table)), ("model", model)])

    def objective(trial: optuna.Trial) -> float:
        folds = StratifiedKFold(3, shuffle=True, random_state=seed)
        model = pipeline(search.suggest(trial))
        return cross_val_score(model, table, y, cv=folds, scoring="f1_macro").mean()

    with search.quiet_optuna():
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed)
        )
        study.optimize(objective, trials)
    return pipeline(study.best_params).fit(table, y), study.best_value


def tpe(trials: int, seeds: int) -> None:
    # Each seed has new people: 920 to search on, as in the study, and enough others to measure
    # macro-F1 to about 0.002.
    peer, ours, rows = Clock(), Clock(), []
    for seed in range(1, seeds + 1):
        frame = ckd.synthetic.tiers(20_920, seed)
        y = pd.factorize(frame["rate"])[0]
        table = typed_predictors(frame.drop(columns=["hos_id", "hos_name", "date", "rate"]))
        train, test, y_train, y_test = train_test_split(
            table, y, train_size=920, stratify=y, random_state=seed
        )
        plain, plain_score = peer(plain_optuna, train, y_train, trials, seed)
        model = ours(ckd.Stratifier(trials=trials, seed=seed).fit, train, y_train)
        new = [f1_score(y_test, one.predict(test), average="macro") for one in (plain, model)]
        rows.append([plain_score, model.best_score_, *new, model.history_["pruned"].mean()])
    print(f"TPE: 920 people, 3 folds, {trials} trials, {seeds} seeds")
    show("plain Optuna", peer, ours)
    columns = ["search F1, plain", "qvalidate", "new people's F1, plain", "qvalidate", "pruned"]
    scores = pd.DataFrame(rows, range(1, seeds + 1), columns)
    print(pd.concat([scores, scores.mean().to_frame("mean").T]).round(4).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["nested", "tpe"])
    parser.add_argument("--full", action="store_true", help="the whole grid, and 100 trials")
    options = parser.parse_args()
    with threadpool_limits(1):
        if options.only != "tpe":
            nested(10, 108 if options.full else 6)
        if options.only != "nested":
            tpe(100 if options.full else 30, 3)
