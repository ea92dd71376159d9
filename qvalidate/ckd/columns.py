"""Type a table's columns with the core's checks, and read the target."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import TypeAlias

import numpy as np
import pandas as pd

from qvalidate import limits
from qvalidate.ckd import hints
from qvalidate.ckd.clinical import RED_CELL_UNIT, RED_CELLS, TIERS
from qvalidate.ckd.options import TableOptions
from qvalidate.ckd.spellings import MEASURES, spellings_of
from qvalidate.cohort import Cohort, Column, as_frame, select_columns
from qvalidate.cohort.columns import header_key
from qvalidate.cohort.labels import label_of, spelling_key
from qvalidate.cohort.read import TableLike, read_table
from qvalidate.cohort.units import unit_named
from qvalidate.errors import InputError, Refusal, hint, raise_problems, suggestion

Table: TypeAlias = TableLike | np.ndarray
Names = str | Sequence[str] | None

_POSITIVE_AFTER_NEGATIVE = [
    ("0", "1"),
    ("no", "yes"),
    ("n", "y"),
    ("false", "true"),
    ("negative", "positive"),
    ("neg", "pos"),
    ("absent", "present"),
    ("control", "case"),
    *(
        (negation + word, word)
        for word in ("ckd", "case", "event", "disease", "progression", "progressed", "progressor")
        for negation in ("no", "not", "non")
    ),
]


def check_choice(option: str, value: object, known: Sequence[str]) -> None:
    if value not in known:
        raise InputError(
            f"{option} must be one of {', '.join(known)}; got {value!r}."
            + suggestion(str(value), known)
        )


def require_columns(frame: pd.DataFrame, names: Iterable[str]) -> None:
    refusals = [
        Refusal(
            f"The table has no column '{name}'.{suggestion(name, frame.columns)}",
            {"If it has another name": hint("map", f"{name}=COLUMN")},
        )
        for name in dict.fromkeys(names)
        if name not in frame
    ]
    raise_problems([str(refusal) for refusal in refusals])


def respelled(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Give these names to the columns that differ from them only in case and punctuation."""

    def key(name: str) -> str:
        return header_key(name).replace("_", "")

    wanted = {key(name): name for name in names if name not in frame}
    keys = [key(column) for column in frame]
    return frame.set_axis(
        [
            wanted.get(k, old) if keys.count(k) == 1 else old
            for k, old in zip(keys, frame, strict=True)
        ],
        axis=1,
    )


def load(table: Table, sheet: str | None = None, encoding: str | None = None) -> pd.DataFrame:
    """A table, an array or a file as a frame with text headers."""
    if isinstance(table, str | PathLike):
        table = read_table(table, sheet=sheet, encoding=encoding)
    frame = pd.DataFrame(table) if isinstance(table, np.ndarray | list) else as_frame(table)
    frame = frame.rename(columns=lambda name: str(name).strip())
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Column '{name}' is duplicated. Remove or rename one.")
    if not 0 < len(frame) <= limits.MAX_CKD_ROWS:
        raise InputError(
            f"The table must have 1 to {limits.MAX_CKD_ROWS:,} rows; it has {len(frame):,}."
        )
    return respelled(frame, [RED_CELLS, RED_CELL_UNIT])


def as_stated(frame: pd.DataFrame, options: TableOptions) -> tuple[pd.DataFrame, Cohort]:
    """All the rows, as a `Cohort` reads them under these options. A unit joins its header."""
    reading = {name: given for name, given in options if name in ("map", "recode", "unit", "where")}
    cohort = Cohort(frame.reset_index(drop=True), **reading)
    frame = respelled(cohort.renamed().set_axis(frame.index), cohort.units)
    for name, stated in cohort.units.items():
        check_choice("the NAME in --unit", name, list(MEASURES))
        require_columns(frame, [name])
        headers = {unit: header for header, unit in spellings_of(MEASURES[name]).items()}
        check_choice(f"--unit {name}", unit := unit_named(stated, MEASURES[name]), list(headers))
        frame = frame.rename(columns={name: headers[unit]})
    return load(frame), cohort


def select(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """The core's typed columns, on the frame's own index."""
    names = [column.name for column in columns]
    require_columns(frame, names)
    return select_columns(frame[names], columns, map={"id": None}).set_axis(frame.index)


def numbers(frame: pd.DataFrame, name: str) -> np.ndarray:
    return select(frame, [Column(name, "number")])[name].to_numpy()


def labels(frame: pd.DataFrame, name: str) -> pd.Series:
    return select(frame, [Column(name, "attribute")])[name]


def _text_problem(column: pd.Series) -> Refusal | None:
    if pd.api.types.is_numeric_dtype(column):
        return None
    texts = pd.Series([label_of(value) for value in column.unique()], dtype="string").dropna()
    words = pd.to_numeric(texts.str.replace(",", ""), errors="coerce").isna()
    if len(texts) > 6 and 0 < words.mean() < 0.5:
        text = column[column.map(label_of).isin(texts[words])]
        return Refusal(
            f"Column '{column.name}' holds numbers, but also {hints.counted(text)}.",
            {
                "Put what each means for NUMBER, or nothing for missing": hints.recode(
                    text, "NUMBER"
                )
            },
        )
    if words.sum() > limits.MAX_LEVELS:
        return Refusal(
            f"Column '{column.name}' has more than {limits.MAX_LEVELS} different labels, too many "
            "for a predictor.",
            {"Group them, or leave it out": hint("drop", column.name)},
        )
    return None


def typed_predictors(frame: pd.DataFrame) -> pd.DataFrame:
    """Each column as numbers or as categories."""
    if not 0 < frame.shape[1] <= limits.MAX_CKD_PREDICTORS:
        raise InputError(
            f"The table must have 1 to {limits.MAX_CKD_PREDICTORS} predictors; it has "
            f"{frame.shape[1]}. Choose them with --predictor."
        )
    raise_problems([str(problem) for name in frame if (problem := _text_problem(frame[name]))])
    return select(frame, [Column(name, "covariate") for name in frame])


def _reordered(column: pd.Series, order: Sequence[str]) -> pd.Categorical:
    def key(label: object) -> str:
        return str(label).strip().casefold().replace("_", " ").removesuffix(" risk")

    position = {key(label): at for at, label in enumerate(order)}
    present = list(column.cat.categories)
    if any(key(label) not in position for label in present):
        raise InputError(
            f"Cannot tell the order of the labels in column '{column.name}': "
            f"{hints.counted(column)}. List them all from the lowest to the highest, with "
            "--order LABEL for each."
        )
    ranked = sorted(present, key=lambda label: position[key(label)])
    return column.array.reorder_categories(ranked, ordered=True)


def usual_order(pair: Sequence[str]) -> list[str] | None:
    """The label without the outcome, then that with it, if their words say which is which."""
    by_key = {spelling_key(str(label_of(label))): label for label in pair}
    order = next((keys for keys in _POSITIVE_AFTER_NEGATIVE if set(keys) == set(by_key)), None)
    return [by_key[key] for key in order] if order else None


def position_of_outcome(pair: Sequence[object], positive: object) -> int:
    """Which of the two labels `positive` names."""
    present = [str(label_of(label)).casefold() for label in pair]
    if (wanted := str(label_of(positive)).casefold()) not in present:
        raise InputError(f"--positive must be {' or '.join(present)}; got '{positive}'.")
    return present.index(wanted)


def binary_target(frame: pd.DataFrame, name: str, positive: object = None) -> pd.Categorical:
    """The outcome with its negative label first."""
    column = labels(frame, name).cat.remove_unused_categories()
    present = list(column.cat.categories)
    if len(present) != 2:
        merge = {"Put one of two labels for each LABEL": hints.recode(column, "LABEL")}
        raise Refusal(
            f"Column '{name}' must hold two different values, for those with and without the "
            f"outcome; it has {hints.counted(column)}.",
            merge if len(present) > 2 else None,
        )
    order = usual_order(present)
    if positive is not None:
        order = present if position_of_outcome(present, positive) else present[::-1]
    if order is None:
        raise Refusal(
            f"Column '{name}' holds {hints.counted(column)}.",
            {"Say which is the outcome": "--positive LABEL"},
        )
    return column.array.reorder_categories(order, ordered=True)


def ordered_target(frame: pd.DataFrame, name: str, order: Sequence[str] = ()) -> pd.Categorical:
    """The tiers from the lowest to the highest."""
    column = labels(frame, name).cat.remove_unused_categories()
    present = column.cat.categories
    if not 3 <= len(present) <= limits.MAX_CKD_TIERS:
        raise InputError(
            f"Column '{name}' must hold 3 to {limits.MAX_CKD_TIERS} tiers; it has "
            f"{hints.counted(column)}. For two, use detect."
        )
    if order:
        return _reordered(column, order)
    if column.cat.ordered:
        return column.array
    values = pd.to_numeric(present, errors="coerce")
    return _reordered(column, present[np.argsort(values)] if values.notna().all() else TIERS)
