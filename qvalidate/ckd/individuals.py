"""Predictions and explanations for single people. None of this belongs in a shareable report."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qvalidate import limits
from qvalidate.ckd import figures
from qvalidate.ckd.columns import Table, load
from qvalidate.ckd.explanations import some_rows
from qvalidate.ckd.model import KidneyModel
from qvalidate.ckd.sections import person_figures
from qvalidate.ckd.storage import load_model
from qvalidate.cohort import write_table
from qvalidate.cohort.settings import Pairs
from qvalidate.errors import InputError, raise_problems
from qvalidate.output import StrPath, atomic_folder
from qvalidate.report import Figure, Section, write_page

log = logging.getLogger(__name__)

_BEESWARM_PEOPLE = 500


def _listed(prefix: str, cells: pd.DataFrame) -> np.ndarray:
    names = cells.columns.to_numpy()
    return np.array(
        [f"{prefix}: {', '.join(names[row])}" if row.any() else "" for row in cells.to_numpy()]
    )


def _notes(model: KidneyModel, table: pd.DataFrame) -> list[str]:
    imputed, outside = model.preparation_.doubts(table)
    unknown = imputed & table[imputed.columns].notna()
    raise_problems(
        [
            f"Column '{name}' has labels that the model never saw, in {unknown[name].sum():,} "
            f"rows. It knows {', '.join(levels)}. Say which they are with --recode {name}:OLD=NEW."
            for name, levels in model.preparation_.levels_.items()
            if unknown[name].any()
        ]
    )
    notes = _listed("imputed", imputed), _listed("outside the training range", outside)
    return ["; ".join(filter(None, pair)) for pair in zip(*notes, strict=True)]


def predict(
    model: KidneyModel | StrPath,
    table: Table,
    *,
    lime: bool = False,
    plots: StrPath | None = None,
    map: Pairs = None,
    recode: Pairs = None,
) -> pd.DataFrame:
    """The table's rows in order, with each person's prediction, a note and an explanation.

    `shap_base` and the other `shap_` columns add up to `explained_output`, on `explained_scale`.
    The folder `plots` gets a page with a beeswarm, and each row's waterfall and LIME weights.
    """
    model = model if isinstance(model, KidneyModel) else load_model(model)
    frame = load(table)
    if plots and len(frame) > limits.MAX_CKD_PLOTS:
        raise InputError(
            f"Plots are drawn for {limits.MAX_CKD_PLOTS} people at most; the table has "
            f"{len(frame):,}. Give a file with only those of interest."
        )
    typed = model.typed(load(frame, map=map, recode=recode))
    notes = _notes(model, typed)
    features = model.features(typed)
    probabilities = model.probabilities(features)
    added: dict[str, Any] = {"risk": probabilities[:, 1]}
    if len(model.classes_) > 2:
        added = {"predicted_tier": model.classes_[probabilities.argmax(axis=1)]}
        added |= {
            f"probability_{c}": p for c, p in zip(model.classes_, probabilities.T, strict=True)
        }
    log.info("Explaining %s people", f"{len(frame):,}")
    explanation = model.explain_features(features)
    added |= {"prediction_note": notes, "explained_scale": explanation.scale}
    added |= {"explained_output": explanation.output, "shap_base": explanation.base}
    added |= {f"shap_{name}": values.to_numpy() for name, values in explanation.values.items()}
    if lime:
        added |= {f"lime_{n}": w.to_numpy() for n, w in model.lime_features(features).items()}
    if taken := [name for name in added if name in frame]:
        raise InputError(f"The table already has a column '{taken[0]}'. Rename or remove it first.")
    if plots:
        with atomic_folder(plots) as scratch:
            _draw(model, typed, np.arange(len(frame)), scratch)
    return pd.concat([frame, pd.DataFrame(added, frame.index)], axis=1)


def _draw(model: KidneyModel, frame: pd.DataFrame, rows: np.ndarray, folder: Path) -> None:
    """Write a page with a beeswarm, and a waterfall beside LIME's weights for each of `rows`."""
    log.info("Drawing individual explanations")
    many = model.features(frame.iloc[some_rows(len(frame), _BEESWARM_PEOPLE, model.seed)])
    shap = model.explain_features(many, which=-1).values
    values = pd.DataFrame({name: many[:, block[0]] for name, block in model.blocks().items()})
    order = shap.abs().mean().sort_values(ascending=False).index
    swarm = shap[order].melt(var_name="predictor", value_name="shap")
    swarm["position"] = values[order].rank(pct=True).melt()["value"]
    draw = partial(figures.dots, table=swarm, scale=model.scale(), jitter=0.3)
    drawn = [Figure("SHAP beeswarm, for the risk or the highest tier", draw)]
    parts = [Section("Everyone", figures=drawn, warnings=["This page shows single people."])]

    features = model.features(frame.iloc[rows])
    found, weights = model.explain_features(features), model.lime_features(features)
    for at, probabilities in enumerate(model.probabilities(features)):
        who = f"Row {rows[at] + 1}"
        shown = probabilities.argmax() if len(probabilities) > 2 else 1
        text = f"The probability of {model.classes_[shown]} is {probabilities[shown]:.1%}."
        drawn = person_figures(
            who, found.values.iloc[at], weights.iloc[at], found.base[at], found.scale
        )
        parts.append(Section(who, [text], figures=drawn))
    write_page(parts, folder, title="Individual explanations", name="explanations.html")


def save_held_out(
    model: KidneyModel, people: pd.DataFrame, risks: pd.DataFrame, folder: StrPath
) -> None:
    """Write the held-out risks, a beeswarm, and plots of the lowest, middle and highest risk."""
    ranked = np.argsort(model.predict_proba(people)[:, -1], kind="stable")
    with atomic_folder(folder) as scratch:
        table = pd.concat([people, risks.add_prefix("held_out_")], axis=1)
        write_table(table, scratch / "predictions.csv")
        _draw(model, people, ranked[[0, len(ranked) // 2, -1]], scratch)
