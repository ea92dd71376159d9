"""The measurements, categories and attributes recorded at the first visit."""

import numpy as np
import pandas as pd

from qvalidate.ukb.attributes import band, categorical, levels
from qvalidate.ukb.export import Export
from qvalidate.ukb.options import FASTING_HOURS, DeriveOptions

IMD_FIELDS = (26410, 26426, 26427)
_LESS_THAN_ONE = -10


def _either(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(first), second, first)


def _positive(export: Export, field: int) -> np.ndarray:
    values = export.single(field)
    return np.where(values > 0, values, np.nan)


def _level(export: Export, name: str, field: int, column: str = "group") -> np.ndarray:
    """Each person's first level among their answers, as its position, or NaN."""
    items = export.answers(field)
    position = np.full(len(items.value), np.nan)
    for answer, level in export.tables.groups(field, column).items():
        position[items.value == answer] = levels(name).index(level)
    first = np.full(len(export.ids), np.nan)
    np.fmin.at(first, items.person, position)
    return first


def _grouped(export: Export, name: str, field: int, pilot: int | None = None) -> pd.Categorical:
    level = _level(export, name, field)
    return _from_levels(name, _either(level, _level(export, name, pilot)) if pilot else level)


def _from_levels(name: str, position: np.ndarray) -> pd.Categorical:
    codes = np.nan_to_num(position, nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, dtype=categorical(name, []).dtype)


def _smoking(export: Export, without_count: str) -> pd.Categorical:
    status, count = export.single(20116), export.single(3456)
    current = status == 2
    rules = {
        "never": status == 0,
        "former": status == 1,
        "light": current & (((count >= 0) & (count < 10)) | (count == _LESS_THAN_ONE)),
        "moderate": current & (count >= 10) & (count < 20),
        "heavy": current & (count >= 20),
    }
    position = {level: levels("smoking").index(level) for level in rules}
    choices = [*position.values(), position.get(without_count, np.nan)]
    return _from_levels("smoking", np.select([*rules.values(), current], choices, np.nan))


def _blood_pressure(export: Export) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sample standard deviation of the automated and manual readings."""
    automated, manual = export.numbers(4080), export.numbers(93)
    person = np.concatenate([automated.person, manual.person])
    reading = np.concatenate([automated.value, manual.value])
    n = len(export.ids)
    count = np.bincount(person, minlength=n)
    mean = np.bincount(person, reading, n) / np.where(count > 0, count, np.nan)
    squares = np.bincount(person, (reading - mean[person]) ** 2, n)
    return mean, np.sqrt(squares / np.where(count > 1, count - 1, np.nan))


def _deprivation_score(export: Export) -> tuple[np.ndarray, list[str]]:
    score, notes = np.full(len(export.ids), np.nan), []
    for field in IMD_FIELDS:
        values = export.single(field)
        if (values > 100).any():
            notes.append(
                f"Field {export.tables.describe(field)} goes past 100, so it holds ranks and not "
                "scores. Its participants have no imd_group."
            )
        else:
            score = _either(score, values)
    return score, notes


def derive_baseline(export: Export, options: DeriveOptions) -> tuple[pd.DataFrame, list[str]]:
    """The columns, unclamped, and notes on any that could not be used."""
    age = _either(export.single(21003), export.single(21022))
    townsend = _either(export.single(22189), export.single(189))
    computed_bmi = _positive(export, 21002) / (_positive(export, 50) / 100) ** 2
    sbp, sbp_sd = _blood_pressure(export)
    imd, notes = _deprivation_score(export)
    ethnicity = _level(export, "ethnicity", 21000, "ethnicity")
    columns = {
        "id": export.ids,
        "age": age,
        "sex": _grouped(export, "sex", 31),
        "ethnicity": _from_levels("ethnicity", ethnicity).fillna("white"),
        "smoking": _smoking(export, options.smoker_without_count),
        "townsend": townsend,
        "bmi": _either(export.single(21001), computed_bmi),
        "sbp": sbp,
        "sbp_sd": sbp_sd,
        "chol_hdl_ratio": _positive(export, 30690) / _positive(export, 30760),
        "hba1c": export.single(30750),
        "age_group": band("age_group", age),
        "ethnic_group": _grouped(export, "ethnic_group", 21000),
        "immigrant": _grouped(export, "immigrant", 1647),
        "townsend_group": band("townsend_group", townsend),
        "imd_group": band("imd_group", imd),
        "income": _grouped(export, "income", 738, pilot=10877),
        "education": _grouped(export, "education", 6138, pilot=10722),
        "country": _grouped(export, "country", 54),
    }
    if export.has(30740) and export.has(74):
        fasted = export.single(74) >= FASTING_HOURS
        columns["fasting_glucose"] = np.where(fasted, export.single(30740), np.nan)
    return pd.DataFrame(columns), notes
