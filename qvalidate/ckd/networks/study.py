"""The progression study: six strategies towards group, audited for fairness out of fold."""

import logging
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from qvalidate import limits
from qvalidate.checks import as_list
from qvalidate.ckd import leakage, synthetic
from qvalidate.ckd.columns import (
    Table,
    binary_target,
    check_choice,
    labels,
    require_columns,
    respelled,
    typed_predictors,
)
from qvalidate.ckd.curves import roc_table
from qvalidate.ckd.endpoint import progression_endpoint
from qvalidate.ckd.evaluation import Options, combine, evaluate, study_keywords, subgroups
from qvalidate.ckd.explanations import explain_groups
from qvalidate.ckd.measures import harmonise, measure_name
from qvalidate.ckd.networks.estimator import (
    BIOMARKERS,
    FLOOR,
    MIN_GROUP,
    MIN_GROUP_EVENTS,
    STRATEGIES,
    ProgressionModel,
    fit_together,
)
from qvalidate.ckd.sample import draw_sample, require_each_class
from qvalidate.ckd.study import Study
from qvalidate.cohort.labels import label_of
from qvalidate.errors import InputError
from qvalidate.parallel import worker_count
from qvalidate.processes import Processes

log = logging.getLogger(__name__)

PREDICTORS = (
    *("age", "sex", "egfr", "uacr", "sbp", "dbp", "glucose", "hba1c", "total_chol", "hdl"),
    *("triglycerides", "bmi", "diabetes", "hypertension", "cardiovascular_disease"),
)
THRESHOLDS = (0.2, 0.25, 0.3, 0.35, 0.4)


def _fold(
    models: list[ProgressionModel],
    table: pd.DataFrame,
    y: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
) -> pd.DataFrame:
    fitted = [clone(model) for model in models]
    fit_together(fitted, table.iloc[train], y[train])
    risks = {
        model.strategy: model.probabilities(model.held_out_features(table.iloc[test]))[:, 1]
        for model in fitted
    }
    return pd.DataFrame(risks, index=test)


def _fold_tasks(
    models: list[ProgressionModel], table: pd.DataFrame, y: np.ndarray, folds: int
) -> list[tuple[Any, ...]]:
    """The arguments of `_fold`, for folds stratified by outcome and group."""
    strata = 2 * (pd.factorize(table[models[0].group])[0] + 1) + y
    # A stratum too small for the folds joins the largest one with its outcome.
    counts = np.bincount(strata)
    largest = np.array([2 * counts[outcome::2].argmax() + outcome for outcome in (0, 1)])
    strata = np.where(counts[strata] >= folds, strata, largest[y])
    splitter = StratifiedKFold(folds, shuffle=True, random_state=models[0].seed)
    return [(models, table, y, *rows) for rows in splitter.split(y, strata)]


def _with_endpoint(
    frame: pd.DataFrame, visits: Table, target: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with the derived outcome, and how many people had each reason for theirs."""
    frame = respelled(frame, ["id"])
    require_columns(frame, ["id"])
    if target in frame:
        raise InputError(
            f"--visits derives '{target}', which the table has. Give another --target."
        )
    endpoint = progression_endpoint(visits)
    found = endpoint.set_index(endpoint["id"].map(label_of)).reindex(frame["id"].map(label_of))
    if found["reason"].isna().all():
        raise InputError(
            "No 'id' of the table is among the visits. Write them alike in both files."
        )
    reasons = found["reason"].fillna("no visits").value_counts().rename("n").reset_index()
    return frame.assign(**{target: found["progression"].to_numpy()}), reasons


@study_keywords
def progression(
    table: Table = None,
    target: str | None = None,
    group: str | None = None,
    *,
    positive: object = None,
    source: str | None = None,
    visits: Table = None,
    strategy: str = "pooled",
    folds: int = 5,
    epochs: int = 100,
    oversample: bool = False,
    class_weight: float = 1.0,
    **shared: Any,
) -> Study:
    """Compare pooled and group-specific networks for a binary `target`, overall and by `group`.

    Without a table it runs on a synthetic one. With `visits` the target is derived from them, as in
    `progression_endpoint`. The predictors are those of `PREDICTORS` that the table has, unless
    `predictor` names them. All strategies are evaluated; `strategy` is the one that becomes the
    study's `model`, fitted to everyone. See `Options` for the other keywords.
    """
    shared.setdefault("seed", 42)
    options = Options(**shared).with_default(threshold=THRESHOLDS)
    check_choice("strategy", strategy, STRATEGIES)
    limits.check_count("folds", folds, 2, limits.MAX_CKD_FOLDS)
    if table is None:
        target, group, source = target or "progression", group or "race", source or "source"
    elif visits is not None:
        target = target or "progression"
    frame, excluded = options.read(
        synthetic.progression() if table is None else table, target, group
    )
    assert target is not None and group is not None
    common: dict[str, Any] = {"group": group, "source": source, "epochs": epochs}
    common |= {"oversample": oversample, "class_weight": class_weight, "seed": options.seed}
    models = [ProgressionModel(name, **common) for name in STRATEGIES]
    models[0].check_settings()
    options = replace(options, by=[group, *as_list(options.by)])

    tables, roles = {}, list(dict.fromkeys([group, source or group]))
    if visits is not None:
        frame, tables["endpoint"] = _with_endpoint(frame, visits, target)
    known = [name for name in (*PREDICTORS, *BIOMARKERS) if name not in (target, *roles)]
    frame, moved = harmonise(respelled(frame, [*known, *roles]))
    markers = [name for name in BIOMARKERS if name in frame]
    drop = [measure_name(name) for name in as_list(options.drop)]
    chosen = [measure_name(name) for name in as_list(options.predictor)]
    absent = [] if chosen else [n for n in known if n not in frame and n not in BIOMARKERS]
    chosen = [n for n in chosen or known if n not in (*absent, *BIOMARKERS)]
    require_columns(frame, FLOOR)
    outcome = binary_target(frame, target, positive)
    confirmed = [measure_name(name) for name in as_list(options.at_baseline)]
    sample = draw_sample(
        frame,
        target,
        outcome,
        chosen,
        drop,
        [*roles, *markers],
        confirmed,
        excluded=excluded,
        mapped=options.identity,
    )
    for model in models:
        model.set_params(at_baseline=list(sample.predictors))
    if any(name not in sample.predictors for name in FLOOR):
        raise InputError(
            "egfr and uacr must be among the predictors: the logistic floor uses them."
        )
    require_each_class(sample.y, 2, max(16, folds), f"a network in {folds} folds")
    subgroups(sample.frame, options)
    columns = sample.predictors.assign(**{name: labels(sample.frame, name) for name in roles})

    tasks = _fold_tasks(models, columns, sample.y, folds)
    screening = leakage.screen(sample.predictors, sample.y)
    notes = leakage.warnings(screening)
    if markers := [name for name in markers if name not in drop]:
        rows = np.flatnonzero(sample.frame[markers].notna().all(axis=1))
        y = sample.y[rows]
        if len(y) < MIN_GROUP or np.bincount(y, minlength=2).min() < max(MIN_GROUP_EVENTS, folds):
            notes.append("Too few people have the biomarkers for a network to be trained on them.")
        else:
            extra = typed_predictors(sample.frame[markers])
            for variant in (columns.assign(**extra), columns):
                tasks += _fold_tasks(models[:1], variant.iloc[rows], y, folds)
    with closing(Processes(worker_count(options.jobs))) as processes:
        fitted = processes.map(_fold, tasks, "Folds")
    risks, *variants = (
        pd.concat(fitted[at : at + folds]).sort_index() for at in range(0, len(tasks), folds)
    )
    risks.index = columns.index
    results = [evaluate(sample, {name: risks[name].to_numpy() for name in risks}, options)]
    if variants:
        names = ("with_biomarkers", "without_biomarkers")
        pair = {name: one["pooled"].to_numpy() for name, one in zip(names, variants, strict=True)}
        results.append(evaluate(sample, pair, options, among=("No biomarkers", rows)))

    log.info("Fitting the %s strategy to everyone, and explaining it", strategy)
    final = models[STRATEGIES.index(strategy)].fit(columns, sample.y)
    final.name_classes(sample.classes)
    tables |= {
        "columns_left_out": sample.left_out,
        "leakage": screening,
        "implausible": moved.sum().rename_axis("measure").rename("n").reset_index(),
        "roc": roc_table({n: (sample.y, risks[n].to_numpy()) for n in risks}, options.least),
        **explain_groups(final, columns, options.least),
    }
    if absent:
        notes.append(f"The table lacks these of the fifteen predictors: {', '.join(absent)}.")
    if oversample or class_weight != 1:
        notes.append("Oversampling and class weights shift the risks, so expect poor calibration.")
    if visits is not None and sample.excluded["Outcome missing"]:
        notes.append("People followed too briefly are left out, which overstates the risk.")
    settings: dict[str, Any] = {
        "name": "progression",
        "target": target,
        "positive": sample.classes[1],
    }
    settings |= common | {"predictors": list(sample.predictors), "folds": folds, "model": strategy}
    settings["audited"] = strategy
    return Study(combine(results, table, settings, notes), tables, final, sample.frame, risks)
