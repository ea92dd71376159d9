"""The synthetic cohort in blocks, and as the tidy table that a right derivation must give."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from qvalidate.cohort import select_columns
from qvalidate.docstrings import with_passages
from qvalidate.equations import load_equation
from qvalidate.errors import InputError
from qvalidate.limits import MAX_SIMULATED, check_count
from qvalidate.simulate.outcomes import invent_follow_up
from qvalidate.simulate.people import FLAGS, invent_gaps, invent_people
from qvalidate.ukb.attributes import band, categorical, in_cohort_order, levels
from qvalidate.ukb.options import DAYS_PER_YEAR, DeriveOptions
from qvalidate.ukb.tables import load_tables
from qvalidate.ukb.values import day_number

_BLOCK = 20_000
_MODELS = {"cvd": "qrisk3", "diabetes": "qdiabetes", "stroke": "qstroke"}


@dataclass(frozen=True)
class Truth:
    """What is true of a synthetic cohort, and so what a validation should find.

    Parameters
    ----------
    over_prediction : float, default 1.25
        Predicted risk over true risk, from 1 to 100.
    subgroup_over_prediction : float, default 2.5
        The same in `subgroup`, the most deprived Townsend group.

    Raises
    ------
    InputError
        If either is outside 1 to 100.

    Examples
    --------
    >>> import qvalidate as qv
    >>> 1 / qv.simulate.Truth().subgroup_over_prediction  # that group's true O/E
    0.4
    """

    over_prediction: float = 1.25
    subgroup_over_prediction: float = 2.5

    def __post_init__(self) -> None:
        for name, factor in vars(self).items():
            # Below 1, a high predicted risk would ask for a true risk above 1.
            if not (isinstance(factor, int | float) and 1 <= factor <= 100):
                raise InputError(f"{name} must be a number from 1 to 100; got {factor!r}.")

    @property
    def subgroup(self) -> str:
        """The level of `townsend_group` in which the gap is planted."""
        return levels("townsend_group")[-1]

    def describe(self) -> list[str]:
        """Sentences that say what a report on this cohort should find."""
        usual, planted = self.over_prediction, self.subgroup_over_prediction
        return [
            "These data are synthetic. They describe no real person and say nothing about how "
            "the models perform.",
            f"The truth: each model over-predicts ten-year risk {usual:g}-fold (observed/expected "
            f"{1 / usual:.2f}), except in the Townsend group '{self.subgroup}', where it "
            f"over-predicts {planted:g}-fold (observed/expected {1 / planted:.2f}). Groups that "
            "mix the two, such as the whole cohort, lie between.",
        ]


@dataclass(frozen=True)
class Block:
    """Some people with all that is true of them, and which of it goes unrecorded."""

    people: pd.DataFrame
    gaps: pd.DataFrame
    rng: np.random.Generator


def blocks(n: int, seed: int, truth: Truth) -> Iterator[Block]:
    """Invent the cohort a block at a time, so that memory does not grow with `n`."""
    check_count("n", n, 1, MAX_SIMULATED)
    check_count("seed", seed, 0, 2**32 - 1)
    return (
        _block(np.random.default_rng([seed, start]), start, min(_BLOCK, n - start), truth)
        for start in range(0, n, _BLOCK)
    )


def _block(rng: np.random.Generator, start: int, n: int, truth: Truth) -> Block:
    people = invent_people(rng, start, n)
    gaps = invent_gaps(rng, people)
    # With one reading the pressure is that reading, whereas its variability is unknown.
    one_reading = gaps["second_sbp"] & ~gaps["first_sbp"]
    first, second = people["first_sbp"], people["second_sbp"]
    people["sbp"] = first.where(one_reading, (first + second) / 2)

    complete = _baseline(people)
    complete["hba1c"] = complete["hba1c"].clip(upper=47.9)
    planted = complete["townsend_group"] == truth.subgroup
    factor = np.where(planted, truth.subgroup_over_prediction, truth.over_prediction)
    risks = {outcome: _predict(complete, outcome) / factor for outcome in ("cvd", "stroke")}
    # Every stroke is a cardiovascular event, so both models cannot hold for the few in whom
    # QStroke exceeds QRISK3. They take a statin, which leaves them out of QRISK3's cohort.
    people["statins"] = complete["statins"] = people["statins"] | (risks["stroke"] > risks["cvd"])
    risks["cvd"] = np.maximum(risks["cvd"], risks["stroke"])
    risks["diabetes"] = _predict(complete, "diabetes") / factor

    last_day = {name: day_number(day) for name, day in DeriveOptions().censoring_dates.items()}
    people["last_day"] = complete["country"].map(last_day).astype(int) - people["baseline"]
    return Block(people.assign(**invent_follow_up(rng, people, risks)), gaps, rng)


def _predict(complete: pd.DataFrame, outcome: str) -> np.ndarray:
    equation = load_equation(_MODELS[outcome])
    return equation.risk(select_columns(complete, equation.columns), 10)


def _baseline(people: pd.DataFrame) -> pd.DataFrame:
    tables = load_tables()

    def grouped(name: str, answers: str, field: int, column: str = "group") -> pd.Categorical:
        return categorical(name, people[answers].map(tables.groups(field, column)))

    status, count = people["smoking_status"], people["cigarettes"]
    rules = {"never": status == 0, "former": status == 1, "light": count < 10, "heavy": count >= 20}
    smoking = np.select(list(rules.values()), list(rules), "moderate")
    return people[["id", "age", "townsend", "bmi", "sbp", "hba1c"]].assign(
        sex=categorical("sex", np.where(people["male"], "male", "female")),
        ethnicity=grouped("ethnicity", "background", 21000, "ethnicity"),
        smoking=categorical("smoking", smoking),
        sbp_sd=np.sqrt((people["first_sbp"] - people["second_sbp"]) ** 2 / 2),
        chol_hdl_ratio=people["cholesterol"] / people["hdl"],
        fasting_glucose=people["glucose"],
        **people[list(FLAGS)].astype(float),
        age_group=band("age_group", people["age"]),
        ethnic_group=grouped("ethnic_group", "background", 21000),
        immigrant=grouped("immigrant", "birthplace", 1647),
        townsend_group=band("townsend_group", people["townsend"]),
        imd_group=band("imd_group", people["imd"]),
        income=grouped("income", "income", 738),
        education=grouped("education", "qualification", 6138),
        country=grouped("country", "centre", 54),
    )


# Cohort column -> the gaps that leave it unknown.
_UNKNOWN_WITHOUT = {
    "townsend": ["townsend"],
    "townsend_group": ["townsend"],
    "imd_group": ["imd"],
    "income": ["income"],
    "education": ["qualification"],
    "smoking": ["smoking"],
    "family_history_chd": ["family"],
    "family_history_diabetes": ["family"],
    "bmi": ["bmi"],
    "sbp": ["first_sbp"],
    "sbp_sd": ["second_sbp"],
    "chol_hdl_ratio": ["cholesterol", "hdl"],
    "hba1c": ["hba1c"],
    "fasting_glucose": ["glucose", "fasting"],
}


def tidy(block: Block, missing: bool) -> pd.DataFrame:
    """The block's rows of the cohort table, worked out without the export."""
    people = block.people
    table = _baseline(people)
    if missing:
        for column, gaps in _UNKNOWN_WITHOUT.items():
            table[column] = table[column].mask(block.gaps[gaps].any(axis=1))
    end = people[["last_day", "lost_day", "death_day"]].min(axis=1)
    for outcome in _MODELS:
        day = people[f"{outcome}_day"]
        table[f"{outcome}_time"] = np.minimum(day, end) / DAYS_PER_YEAR
        table[f"{outcome}_event"] = np.select([day <= end, people["death_day"] <= end], [1.0, 2.0])
    return in_cohort_order(table)


@with_passages
def cohort(
    n: int,
    seed: int = 1,
    *,
    over_prediction: float = Truth.over_prediction,
    subgroup_over_prediction: float = Truth.subgroup_over_prediction,
    missing: bool = True,
) -> pd.DataFrame:
    """Invent a synthetic cohort, with the columns that `qvalidate.ukb.derive` gives.

    For QRISK3, QDiabetes (model C) and QStroke, an eligible person's true ten-year cumulative
    incidence is the predicted risk divided by a known factor. The data describe no real person,
    and say nothing about how the models perform.

    Parameters
    ----------
    n : int
        The number of people.
    $seed_and_truth
    missing : bool, default True
        False gives the same people with no gaps.

    Returns
    -------
    DataFrame
        A row for each person. `attrs["notes"]` states the truth, and a report shows it.

    Raises
    ------
    InputError
        If a number is out of its range.

    Examples
    --------
    >>> import qvalidate as qv
    >>> cohort = qv.simulate.cohort(500, missing=False)
    >>> len(cohort), cohort["bmi"].hasnans
    (500, False)
    """
    truth = Truth(over_prediction, subgroup_over_prediction)
    table = pd.concat([tidy(block, missing) for block in blocks(n, seed, truth)], ignore_index=True)
    table.attrs["notes"] = truth.describe()
    return table
