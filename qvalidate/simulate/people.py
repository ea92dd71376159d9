"""Invent people's baseline characteristics, with margins near those of UK Biobank."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit, logit

FIRST_ID = 9_000_001  # UK Biobank's own identifiers run from 1,000,000 to 6,500,000.
_FIRST_DAY, _LAST_DAY = np.array(["2006-03-13", "2010-10-01"], "datetime64[D]").astype(int)

# fmt: off
# UK Biobank's answer code -> percent of people.
_CENTRE = {
    10003: 0.8, 11001: 2.8, 11002: 2.8, 11003: 3.6, 11004: 3.7, 11005: 3.4, 11006: 3.9, 11007: 5.9,
    11008: 5.6, 11009: 7.4, 11010: 8.8, 11011: 8.6, 11012: 2.5, 11013: 6.7, 11014: 6.0, 11016: 6.5,
    11017: 4.2, 11018: 5.7, 11020: 5.4, 11021: 5.1, 11022: 0.5, 11023: 0.1,
}
_BACKGROUND = {
    1001: 88.1, 1002: 2.6, 1003: 3.3, 1: 0.1, 2001: 0.12, 2002: 0.08, 2003: 0.17, 2004: 0.2,
    3001: 1.2, 3002: 0.37, 3003: 0.05, 3004: 0.36, 4001: 0.9, 4002: 0.68, 4003: 0.03, 5: 0.31,
    6: 0.9, -1: 0.04, -3: 0.33,
}
_BIRTHPLACE = {1: 77.8, 2: 4.4, 3: 8.0, 4: 0.6, 5: 1.0, 6: 3.6, -1: 0.05, -3: 0.15}
_INCOME = {1: 19.6, 2: 21.8, 3: 22.3, 4: 17.4, 5: 4.6, -1: 4.3, -3: 10.0}
_QUALIFICATION = {1: 32.4, 5: 12.7, 6: 12.0, 2: 5.3, 3: 15.5, 4: 3.9, -7: 17.1, -3: 1.1}
_CIGARETTES = {-10: 1, 3: 7, 5: 12, 10: 22, 15: 19, 19: 2, 20: 24, 30: 10, 40: 3}

# Flag -> prevalence at the centre, and log odds ratios for ten years of age and for men.
_CONDITIONS = {
    "coronary_heart_disease": (0.038, 0.9, 0.9), "stroke_or_tia": (0.016, 0.7, 0.3),
    "atrial_fibrillation": (0.009, 0.9, 0.8), "heart_failure": (0.003, 0.7, 0.9),
    "valvular_heart_disease": (0.006, 0.5, 0.1), "chronic_kidney_disease": (0.003, 0.3, 0.1),
    "rheumatoid_arthritis": (0.011, 0.4, -0.7), "systemic_lupus": (0.001, 0.0, -1.8),
    "migraine": (0.028, -0.2, -1.0), "severe_mental_illness": (0.006, -0.1, 0.0),
    "learning_disability": (0.0004, -0.2, 0.2), "corticosteroids": (0.008, 0.3, 0.0),
    "erectile_dysfunction": (0.006, 0.4, 0.0), "gestational_diabetes": (0.004, -0.5, 0.0),
    "polycystic_ovary_syndrome": (0.002, -1.0, 0.0), "type1_diabetes": (0.004, 0.0, 0.3),
    "family_history_chd": (0.42, 0.2, -0.15), "family_history_diabetes": (0.22, -0.05, -0.05),
}
FLAGS = (
    *_CONDITIONS, "cardiovascular_disease", "type2_diabetes", "schizophrenia_or_bipolar",
    "atypical_antipsychotics", "treated_hypertension", "statins", "anticoagulants",
)
# fmt: on


def _draw(rng: np.random.Generator, shares: Mapping[int, float], n: int) -> np.ndarray:
    """Draw `n` keys in proportion to their shares."""
    weights = np.array(list(shares.values()), dtype=float)
    return rng.choice(list(shares), n, p=weights / weights.sum())


def invent_people(rng: np.random.Generator, start: int, n: int) -> pd.DataFrame:
    """One row a person: answers as UK Biobank codes them, measurements, and true flags."""
    people = _demographics(rng, n)
    people["id"] = FIRST_ID + start + np.arange(n)
    people |= _measurements(rng, people)
    people |= _conditions(rng, people)
    return pd.DataFrame(people)


def _demographics(rng: np.random.Generator, n: int) -> dict[str, np.ndarray]:
    background = _draw(rng, _BACKGROUND, n)
    minority = (background > 1002) | np.isin(background, (5, 6))
    deprivation = rng.gamma(2.4, 1.95, n) + 1.5 * minority
    townsend = np.minimum(deprivation - 6.2, 11).round(2)
    poor = rng.random(n) < expit(0.35 * townsend - 2.2)
    has_smoked, smokes = rng.random(n) < 0.385, rng.random(n) < expit(0.14 * townsend - 2.05)
    return {
        "male": rng.random(n) < 0.456,
        "age": np.floor(40 + 30.4 * rng.beta(1.25, 0.98, n)),
        "baseline": rng.triangular(_FIRST_DAY, _LAST_DAY - 400, _LAST_DAY, n).round().astype(int),
        "centre": _draw(rng, _CENTRE, n),
        "background": background,
        "birthplace": np.where(minority & (rng.random(n) < 0.6), 6, _draw(rng, _BIRTHPLACE, n)),
        "townsend": townsend,
        "imd": np.minimum(np.exp(rng.normal(2.75 + 0.15 * townsend, 0.55)), 86).round(2),
        "income": np.where(poor & (rng.random(n) < 0.3), 1, _draw(rng, _INCOME, n)),
        "qualification": _draw(rng, _QUALIFICATION, n),
        "smoking_status": np.where(smokes, 2, has_smoked),
        # Occasional, pipe and cigar smokers are not asked for a count.
        "cigarettes": np.where(smokes & (rng.random(n) < 0.69), _draw(rng, _CIGARETTES, n), np.nan),
    }


def _measurements(rng: np.random.Generator, people: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    male, decades = people["male"], (people["age"] - 57) / 10
    n = len(male)
    weight = rng.normal(0.04 * people["townsend"] + 0.15 * male + 0.06 * decades, 1)
    pressure = rng.normal(135.3 + 5.5 * male + 7.5 * decades + 3 * weight, 16.3)
    readings = np.maximum(rng.normal(pressure, 6.5, (2, n)), 72).round()
    sugar = rng.normal(0.3 * decades + 0.2 * weight, 0.93)
    return {
        "bmi": (12 + np.exp(2.69 + 0.29 * weight)).round(4),
        "height": rng.normal(162.5 + 13.2 * male, 6.5).round(),
        "first_sbp": readings[0],
        "second_sbp": readings[1],
        "cholesterol": np.exp(rng.normal(1.75 - 0.07 * male, 0.19)).round(3),
        "hdl": np.exp(rng.normal(0.44 - 0.21 * male - 0.09 * weight, 0.2)).round(3),
        "hba1c": np.maximum(35 + 3.9 * sugar + 12 * (rng.random(n) < 0.008), 16).round(1),
        "glucose": np.exp(rng.normal(1.59 + 0.04 * sugar, 0.1)).round(3),
    }


def _conditions(rng: np.random.Generator, people: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    male, decades = people["male"], (people["age"] - 57) / 10
    heavy = (people["bmi"] - 27.4) / 4.8

    def flag(share: float, shift: np.ndarray) -> np.ndarray:
        return rng.random(len(male)) < expit(logit(share) + shift)

    flags = {
        name: flag(share, by_age * decades + by_sex * (male - 0.456))
        for name, (share, by_age, by_sex) in _CONDITIONS.items()
    }
    flags["erectile_dysfunction"] &= male
    flags["gestational_diabetes"] &= ~male
    flags["polycystic_ovary_syndrome"] &= ~male
    vascular = flags["coronary_heart_disease"] | flags["stroke_or_tia"]
    type2 = flag(0.026, 0.55 * decades + 0.6 * male + 0.6 * heavy) & ~flags["type1_diabetes"]
    diabetes = type2 | flags["type1_diabetes"]
    psychosis = flags["severe_mental_illness"] & (rng.random(len(male)) < 0.7)
    return flags | {
        "cardiovascular_disease": vascular,
        "type2_diabetes": type2,
        "schizophrenia_or_bipolar": psychosis,
        "atypical_antipsychotics": flag(0.001, 6.2 * psychosis),
        "treated_hypertension": flag(0.14, 0.8 * decades + 0.5 * heavy + 1.5 * vascular + diabetes),
        "statins": flag(0.08, 0.9 * decades + 0.4 * male + 3.2 * vascular + 3 * diabetes),
        "anticoagulants": flag(0.005, 0.5 * decades + 4.5 * flags["atrial_fibrillation"]),
        "hba1c": (people["hba1c"] + diabetes * rng.gamma(2, 8, len(male))).round(1),
    }


def invent_gaps(rng: np.random.Generator, people: pd.DataFrame) -> pd.DataFrame:
    """Choose what goes unrecorded. It depends only on what is recorded, so imputation is valid."""
    n = len(people)

    def gap(share: float | np.ndarray) -> np.ndarray:
        return rng.random(n) < share

    no_blood = gap(np.where(people["male"], 0.045, 0.055))
    no_pressure = gap(0.003)
    return pd.DataFrame(
        {
            "townsend": gap(0.0012),
            "imd": gap(0.025),
            "income": gap(0.012),
            "qualification": gap(0.009),
            "smoking": gap(0.006),
            "family": gap(0.02),
            "bmi": gap(0.006),
            "first_sbp": no_pressure,
            "second_sbp": no_pressure | gap(0.02),
            "cholesterol": no_blood | gap(0.015),
            "hdl": no_blood | gap(0.097),
            # People at 48 or more are not eligible, so they could not be imputed rightly.
            "hba1c": (no_blood | gap(0.02)) & (people["hba1c"].to_numpy() < 48),
            "glucose": no_blood | gap(0.097),
            "fasting": gap(0.95),
        }
    )
