"""The detection study: nested cross-validation of each classifier, with and without SMOTE."""

import logging
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from qvalidate import limits
from qvalidate.checks import as_list
from qvalidate.ckd import leakage, synthetic
from qvalidate.ckd.columns import Names, Table, binary_target
from qvalidate.ckd.curves import roc_table
from qvalidate.ckd.detection.classifiers import MODELS
from qvalidate.ckd.detection.estimator import Detector, fit_together
from qvalidate.ckd.evaluation import Options, combine, evaluate, study_keywords, subgroups
from qvalidate.ckd.explanations import explain_groups
from qvalidate.ckd.sample import Sample, draw_sample, require_each_class
from qvalidate.ckd.study import Study
from qvalidate.parallel import worker_count
from qvalidate.processes import Processes

log = logging.getLogger(__name__)

_CANDIDATES = 6


def _outer_fold(
    detectors: dict[str, Detector], sample: Sample, train: np.ndarray, test: np.ndarray
) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """The held-out people's risks, and the settings chosen without them."""
    fitted = {name: clone(detector) for name, detector in detectors.items()}
    fit_together(list(fitted.values()), sample.predictors.iloc[train], sample.y[train])
    features = next(iter(fitted.values())).held_out_features(sample.predictors.iloc[test])
    risks = {name: detector.uncalibrated_risk(features) for name, detector in fitted.items()}
    risks |= {
        f"{name}_{detector.calibration}": detector.probabilities(features)[:, 1]
        for name, detector in fitted.items()
        if detector.calibration != "none"
    }
    choices = [
        {"model": name, "setting": setting, "value": str(value), "inner_auc": detector.best_score_}
        for name, detector in fitted.items()
        for setting, value in detector.best_params_.items()
    ]
    return pd.DataFrame(risks, index=test), choices


def _stability(choices: pd.DataFrame) -> pd.DataFrame:
    """Each setting's commonest choice, and the share of the outer folds that made it."""
    rows = []
    for (model, setting), values in choices.groupby(["model", "setting"], sort=False)["value"]:
        counts = values.value_counts()
        everything = ", ".join(f"{value} ({count})" for value, count in counts.items())
        rows.append((model, setting, counts.index[0], counts.iloc[0] / len(values), everything))
    return pd.DataFrame(rows, columns=["model", "setting", "commonest", "share", "choices"])


@study_keywords
def detect(
    table: Table = None,
    target: str | None = None,
    *,
    model: Names = None,
    positive: object = None,
    smote: bool = True,
    calibration: str = "platt",
    ranges: str = "tawam",
    outer_folds: int = 10,
    inner_folds: int = 5,
    candidates: int | None = None,
    full: bool = False,
    **shared: Any,
) -> Study:
    """Compare classifiers of a binary `target` by nested cross-validation.

    Without a table it runs on a synthetic one. `smote=False` leaves out the runs with SMOTE, and
    `full` searches each whole grid, not six of its settings. The study's `model` is the classifier
    with the best AUC in the inner folds, fitted to everyone. See `Options` for the other keywords.
    """
    options = Options(**shared).with_default(threshold=0.5)
    limits.check_count("outer folds", outer_folds, 2, limits.MAX_CKD_FOLDS)
    candidates = _CANDIDATES if candidates is None and not full else candidates
    common: dict[str, Any] = {
        "calibration": calibration,
        "ranges": ranges,
        "candidates": candidates,
    }
    detectors = {
        name + suffix: Detector(
            name, smote=bool(suffix), folds=inner_folds, seed=options.seed, **common
        )
        for name in as_list(model) or MODELS
        for suffix in (("", "_smote") if smote else ("",))
    }
    for detector in detectors.values():
        detector.check_settings()

    target = target or ("ckd" if table is None else None)
    frame, excluded = options.read(synthetic.detection() if table is None else table, target)
    assert target is not None
    outcome = binary_target(frame, target, positive)
    sample = draw_sample(
        frame,
        target,
        outcome,
        options.predictor,
        options.drop,
        at_baseline=options.at_baseline,
        excluded=excluded,
        mapped=options.identity,
    )
    for detector in detectors.values():
        detector.set_params(at_baseline=list(sample.predictors))
    needed = max(outer_folds, int(np.ceil(max(inner_folds, 4) * outer_folds / (outer_folds - 1))))
    require_each_class(sample.y, 2, needed, f"{outer_folds} by {inner_folds} cross-validation")
    subgroups(sample.frame, options)

    splitter = StratifiedKFold(outer_folds, shuffle=True, random_state=options.seed)
    tasks = [(detectors, sample, *rows) for rows in splitter.split(sample.y, sample.y)]
    with closing(Processes(worker_count(options.jobs))) as processes:
        folds = processes.map(_outer_fold, tasks, "Outer folds")
    risks = pd.concat([fold[0] for fold in folds]).sort_index().set_axis(sample.frame.index)
    choices = pd.DataFrame([choice for fold in folds for choice in fold[1]])

    best = choices.groupby("model", sort=False)["inner_auc"].mean().round(12).idxmax()
    log.info("Fitting %s to everyone, and explaining it", best)
    final = detectors[best].fit(sample.predictors, sample.y)
    final.name_classes(sample.classes)
    screening = leakage.screen(sample.predictors, sample.y)
    tables = {
        "columns_left_out": sample.left_out,
        "leakage": screening,
        "stability": _stability(choices),
        "roc": roc_table({n: (sample.y, risks[n].to_numpy()) for n in detectors}, options.least),
        **explain_groups(final, sample.predictors, options.least),
    }
    log.info("Evaluating the held-out risks")
    result = evaluate(sample, {name: risks[name].to_numpy() for name in risks}, options)
    settings = common | {
        "name": "detect",
        "target": target,
        "positive": sample.classes[1],
        "predictors": list(sample.predictors),
        "classifiers": list(detectors),
        "outer_folds": outer_folds,
        "inner_folds": inner_folds,
        "model": best,
        "audited": best if calibration == "none" else f"{best}_{calibration}",
        "model_settings": final.best_params_,
    }
    result = combine([result], table, settings, [*sample.notes(), *leakage.warnings(screening)])
    return Study(result, tables, final, sample.frame, risks)
