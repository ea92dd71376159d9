"""Seeded synthetic examples. They exercise the software and say nothing about patients."""

import numpy as np
import pandas as pd
from scipy.special import expit

from qvalidate import limits
from qvalidate.ckd.clinical import TIERS, albuminuria_category, egfr_2021, kdigo_tier
from qvalidate.cohort import Column, dictionary
from qvalidate.cohort.units import converted

_CREATININE = Column("creatinine", "number", unit="umol/L")


def _generator(n: int, seed: int) -> np.random.Generator:
    limits.check_count("n", n, 10, limits.MAX_CKD_ROWS)
    limits.check_count("seed", seed, 0, limits.MAX_CKD_SEED)
    return np.random.default_rng(seed)


def _blank(frame: pd.DataFrame, shares: dict[str, float], rng: np.random.Generator) -> pd.DataFrame:
    gaps = {name: frame[name].mask(rng.random(len(frame)) < s) for name, s in shares.items()}
    return frame.assign(**gaps)


def _outcome(log_odds: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Draw from a logistic model whose intercept gives exactly this rate."""
    latent = log_odds + rng.logistic(size=len(log_odds))
    return (latent > np.quantile(latent, 1 - rate)).astype(int)


def detection(n: int = 500, seed: int = 1) -> pd.DataFrame:
    """People at cardiovascular risk, 12% of whom develop `ckd`.

    Parameters
    ----------
    n : int
        The number of people.
    seed : int
        The same seed gives the same table.

    Returns
    -------
    DataFrame
        One row a synthetic person, with a few gaps.

    Examples
    --------
    >>> from qvalidate import ckd
    >>> ckd.synthetic.detection(100).shape
    (100, 11)
    """
    rng = _generator(n, seed)
    age = rng.normal(54, 13, n).clip(23, 89)
    diabetes = rng.binomial(1, expit((age - 58) / 20))
    egfr = (98 - 0.9 * (age - 54) + rng.normal(0, 13, n)).clip(60, 150)
    hba1c = 5.6 + diabetes * rng.gamma(2, 1, n) + rng.normal(0, 0.4, n)
    sbp = rng.normal(131 + 0.2 * (age - 54), 15)
    smoking = rng.choice(["never", "former", "current"], n, p=[0.6, 0.25, 0.15])
    log_odds = -0.08 * egfr + 0.45 * hba1c + 0.015 * sbp + 0.6 * (smoking == "current")
    frame = pd.DataFrame(
        {
            "id": np.arange(1, n + 1),
            "sex": rng.choice(["female", "male"], n),
            "age": age.round(),
            "diabetes": diabetes,
            "smoking": smoking,
            "egfr": egfr.round(1),
            "hba1c": converted(hba1c.round(1), dictionary()["hba1c"], "percent"),
            "cholesterol": rng.normal(5, 1.1, n).clip(2.2).round(1),
            "sbp": sbp.round(),
            "bmi": rng.lognormal(3.38, 0.19, n).round(1),
            "ckd": _outcome(log_odds, 0.12, rng),
        }
    )
    return _blank(frame, {"hba1c": 0.04, "cholesterol": 0.02, "smoking": 0.02}, rng)


def tiers(n: int = 1150, seed: int = 1) -> pd.DataFrame:
    """Clinic patients in the Shanghai study's columns.

    `rate` is the KDIGO tier, with 6% of people moved one tier up or down before the ends are cut.

    Parameters
    ----------
    n : int
        The number of people.
    seed : int
        The same seed gives the same table.

    Returns
    -------
    DataFrame
        One row a synthetic person, with a few gaps.

    Examples
    --------
    >>> from qvalidate import ckd
    >>> ckd.synthetic.tiers(100).shape
    (100, 21)
    """
    rng = _generator(n, seed)
    severity = rng.normal(size=n)
    gender = rng.choice(["female", "male"], n)
    creatinine = np.exp(0.1 + 0.4 * severity + rng.normal(0, 0.3, n)).clip(0.4, 15)
    egfr = egfr_2021(creatinine, rng.normal(58, 13, n).clip(20, 90), gender).round(1)
    log_acr = 3.6 + 1.1 * severity + rng.normal(0, 1.3, n)
    protein = np.digitize(log_acr + rng.normal(0, 0.8, n), [3.6, 4.4, 5.3, 6.2, 7])
    per_microlitre = rng.random(n) < 0.4
    red_cells = rng.poisson(np.exp(0.5 + 0.4 * severity + rng.normal(0, 1, n)))
    moved = rng.choice([-1, 0, 1], n, p=[0.03, 0.94, 0.03])
    hospital = rng.integers(1, 8, n)
    history = {"genetic": -3.5, "family": -2.8, "transplant": -4, "biopsy": -2, "HBP": 0.2}
    history |= {"diabetes": -0.9, "hyperuricemia": -1.3, "UAS": -2.5}
    acr = albuminuria_category(np.exp(log_acr)).astype(int)
    frame = pd.DataFrame(
        {
            "hos_id": hospital,
            "hos_name": [f"Synthetic hospital {number}" for number in hospital],
            "gender": gender,
            **{
                name: np.where(rng.random(n) < expit(base + 0.5 * severity), "yes", "no")
                for name, base in history.items()
            },
            "ACR": np.array(["<30", "30-300", ">300"])[acr],
            "UP_positive": np.where(protein > 1, "positive", "negative"),
            "UP_index": np.array(["-", "±", "1+", "2+", "3+", "4+"])[protein],
            "URC_unit": np.where(per_microlitre, "µL", "HP"),
            "URC_num": red_cells * np.where(per_microlitre, 10, 1),
            "Scr": converted(creatinine, _CREATININE, "mg/dL").round(),
            "eGFR": egfr,
            "date": (np.datetime64("2020-01-01") + rng.integers(0, 730, n)).astype(str),
            "rate": np.array(TIERS)[(kdigo_tier(egfr, np.exp(log_acr)).codes + moved).clip(0, 3)],
            "stage": np.digitize(egfr, [90, 60, 30, 15]) + 1,
        }
    )
    return _blank(frame, {"ACR": 0.03, "UP_index": 0.03, "URC_num": 0.05, "Scr": 0.02}, rng)


def _progression_group(
    n: int, rate: float, mean_egfr: float, median_uacr: float, diabetic: float, seed: list[int]
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    damage, injury = rng.normal(size=(2, n))
    diabetes = _outcome(0.5 * damage, diabetic, rng)
    egfr = (mean_egfr - 6 * damage + rng.normal(0, 11, n)).clip(15, 90)
    log_uacr = np.log(median_uacr) + 0.7 * damage + rng.normal(0, 1, n)
    age = rng.normal(62, 11, n).clip(25, 90)
    sbp = rng.normal(136 + 3 * damage, 17)
    hba1c = 5.5 + diabetes * rng.gamma(3, 0.65, n) + rng.normal(0, 0.35, n)
    cardiovascular = _outcome(0.04 * age, 0.25, rng)
    log_odds = -0.04 * egfr + 0.5 * log_uacr + 0.016 * sbp + 0.2 * hba1c - 0.015 * age
    log_odds += 0.35 * cardiovascular + 0.6 * injury
    return pd.DataFrame(
        {
            "age": age.round(),
            "sex": rng.choice(["female", "male"], n),
            "egfr": egfr.round(1),
            "uacr": np.exp(log_uacr).round(1),
            "sbp": sbp.round(),
            "dbp": rng.normal(78 + 0.3 * (sbp - 136), 9).round(),
            "glucose": (28.7 * hba1c - 55 + rng.normal(0, 14, n)).round(),
            "hba1c": converted(hba1c.round(1), dictionary()["hba1c"], "percent"),
            "total_chol": rng.lognormal(5.22, 0.2, n).round(),
            "hdl": rng.lognormal(3.85, 0.27, n).round(),
            "triglycerides": rng.lognormal(4.95, 0.45, n).round(),
            "bmi": rng.lognormal(3.4, 0.18, n).round(1),
            "diabetes": diabetes,
            "hypertension": _outcome(0.06 * sbp, 0.8, rng),
            "cardiovascular_disease": cardiovascular,
            **{
                name: rng.lognormal(np.log(median) + 0.3 * injury + 0.15 * damage, 0.25).round()
                for name, median in {"tnfr1": 2500, "tnfr2": 5500, "kim1": 250}.items()
            },
            "source": rng.choice(["synthetic A", "synthetic B"], n),
            "progression": _outcome(log_odds, rate, rng),
        }
    )


def progression(n: int = 7500, seed: int = 1) -> pd.DataFrame:
    """People with CKD, with the margins of the progression study; 16% have the biomarkers.

    Parameters
    ----------
    n : int
        The number of people.
    seed : int
        The same seed gives the same table.

    Returns
    -------
    DataFrame
        One row a synthetic person, with a few gaps.

    Examples
    --------
    >>> from qvalidate import ckd
    >>> ckd.synthetic.progression(100).shape
    (100, 22)
    """
    rng = _generator(n, seed)
    white = round(0.6 * n)
    groups = [
        _progression_group(white, 0.20, 48, 60, 0.40, [seed, 0]).assign(race="White"),
        _progression_group(n - white, 0.28, 45, 120, 0.45, [seed, 1]).assign(race="Black"),
    ]
    frame = pd.concat(groups).iloc[rng.permutation(n)].reset_index(drop=True)
    frame.loc[round(0.16 * n) :, ["tnfr1", "tnfr2", "kim1"]] = np.nan
    frame.insert(0, "id", np.arange(1, n + 1))
    return _blank(frame, {"hba1c": 0.03, "triglycerides": 0.03}, rng)
