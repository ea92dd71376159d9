"""What each participant had at baseline: the cohort's flags, and the sources that show them."""

from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pandas as pd

from qvalidate.cohort import dictionary
from qvalidate.ukb.codes import CodeLists, bits
from qvalidate.ukb.export import Export
from qvalidate.ukb.options import DeriveOptions
from qvalidate.ukb.records import Records

# Flag -> the concepts of which any one sets it. `_flags` narrows two of them.
_CONCEPTS = {
    "anticoagulants": ["anticoagulant"],
    "atrial_fibrillation": ["atrial_fibrillation"],
    "atypical_antipsychotics": ["atypical_antipsychotic"],
    "cardiovascular_disease": ["cvd", "haemorrhagic_stroke"],
    "chronic_kidney_disease": ["ckd"],
    "coronary_heart_disease": ["chd"],
    "corticosteroids": ["corticosteroid"],
    "erectile_dysfunction": ["erectile_dysfunction"],
    "family_history_chd": ["family_heart_disease"],
    "family_history_diabetes": ["family_diabetes"],
    "gestational_diabetes": ["gestational_diabetes"],
    "heart_failure": ["heart_failure"],
    "learning_disability": ["learning_disability"],
    "migraine": ["migraine"],
    "polycystic_ovary_syndrome": ["pcos"],
    "rheumatoid_arthritis": ["rheumatoid_arthritis"],
    "schizophrenia_or_bipolar": ["schizophrenia_bipolar"],
    "severe_mental_illness": ["severe_mental_illness"],
    "statins": ["statin", "cholesterol_medication"],
    "stroke_or_tia": ["stroke_tia", "haemorrhagic_stroke"],
    "systemic_lupus": ["sle"],
    "treated_hypertension": ["blood_pressure_medication", "antihypertensive", "hypertension"],
    "type1_diabetes": ["type1_diabetes"],
    "type2_diabetes": ["type2_diabetes", "diabetes_unspecified", "insulin", "oral_diabetes_drug"],
    "valvular_heart_disease": ["valvular_disease"],
}
_RELATIVES = (20107, 20110, 20111)
_UNKNOWN_IN_FIRST_GROUP = (-11, -13)


@dataclass(frozen=True)
class Conditions:
    """`by_source` counts, for each flag, the people with it whom each source shows."""

    flags: pd.DataFrame
    by_source: pd.DataFrame


def _per_person(n: int, person: np.ndarray, concepts: np.ndarray) -> np.ndarray:
    held = np.zeros(n, np.int64)
    listed = np.flatnonzero(concepts)
    np.bitwise_or.at(held, person[listed], concepts[listed].astype(np.int64))
    return held


def _interview(export: Export, lists: CodeLists, systems: dict[int, str]) -> np.ndarray:
    held = np.zeros(len(export.ids), np.int64)
    for field, system in systems.items():
        items = export.items(field, partial(lists.match, system=system))
        held |= _per_person(len(held), items.person, items.value)
    return held


def _touchscreen(export: Export, lists: CodeLists) -> tuple[np.ndarray, np.ndarray]:
    """The concepts that the answers show, and who answered for at least one relative."""
    n = len(export.ids)
    held, knows_family = np.zeros(n, np.int64), np.zeros(n, bool)
    systems = {6150: "vascular_problem", 6153: "regular_medication", 6177: "regular_medication"}
    for field, system in (systems | dict.fromkeys(_RELATIVES, "family_illness")).items():
        items = export.answers(field)
        held |= _per_person(n, items.person, lists.match_answers(items.value, system))
        if field in _RELATIVES:
            known = np.bincount(items.person, minlength=n) > 0
            known[items.person[np.isin(items.value, _UNKNOWN_IN_FIRST_GROUP)]] = False
            knows_family |= known
    in_pregnancy = (export.single(4041) == 1) | (export.single(10844) == 1)
    held[in_pregnancy] |= bits("gestational_diabetes")
    held[(export.single(2443) == 1) & ~in_pregnancy] |= bits("diabetes_unspecified")
    return held, knows_family


def _flags(held: np.ndarray) -> dict[str, np.ndarray]:
    def has(*concepts: str) -> np.ndarray:
        return held & bits(*concepts) != 0

    flags = {flag: has(*concepts) for flag, concepts in _CONCEPTS.items()}
    flags["type2_diabetes"] &= ~flags["type1_diabetes"]
    flags["treated_hypertension"] = has("blood_pressure_medication") | (
        has("antihypertensive") & has("hypertension")
    )
    return flags


def derive_conditions(
    export: Export,
    lists: CodeLists,
    options: DeriveOptions,
    dated: dict[str, Records],
    baseline: np.ndarray,
    sex: pd.Series,
) -> Conditions:
    """A flag is 1 or 0, or missing where a record without a date would decide it."""
    n = len(export.ids)
    touchscreen, knows_family = _touchscreen(export, lists)
    if options.statins == "named":
        touchscreen &= ~bits("cholesterol_medication")
    if options.family_history == "none":
        touchscreen &= ~bits("family_heart_disease")
    sources = {
        "self_report": _interview(export, lists, {20002: "illness", 20004: "operation"}),
        "medication": _interview(export, lists, {20003: "medication"}),
        "touchscreen": touchscreen,
    }
    undated = np.zeros(n, np.int64)
    for name, records in dated.items():
        days_after = records.day - baseline[records.person]
        by_baseline, no_date = records.where(days_after <= 0), records.where(np.isnan(days_after))
        sources[name] = _per_person(n, by_baseline.person, by_baseline.concepts)
        undated |= _per_person(n, no_date.person, no_date.concepts)

    held = reduce(np.bitwise_or, sources.values())
    certain, possible = _flags(held), _flags(held | undated)
    flags = {name: np.where(flag == possible[name], flag, np.nan) for name, flag in certain.items()}
    for name, flag in flags.items():
        if only := dictionary()[name].sex:
            flag[(sex.notna() & (sex != only)).to_numpy()] = 0
    asked = ["family_history_diabetes"]
    if options.family_history == "touchscreen":
        asked.append("family_history_chd")
    for name in asked:
        flags[name][~knows_family & ~certain[name]] = np.nan

    counts = {}
    for name, flag in flags.items():
        people, concepts = np.flatnonzero(flag == 1), bits(*_CONCEPTS[name])
        counts[name] = {"people": len(people)} | {
            source: np.count_nonzero(shown[people] & concepts) for source, shown in sources.items()
        }
    return Conditions(pd.DataFrame(flags), pd.DataFrame.from_dict(counts, orient="index"))
