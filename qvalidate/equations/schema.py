"""The format of an equation file. docs/equations.md describes it for users."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from qvalidate import limits

FORMAT_VERSION = 1

Name = Annotated[str, Field(min_length=1)]
Number = Annotated[float, Field(strict=True)]
Probability = Annotated[Number, Field(gt=0, lt=1)]
Years = Annotated[float, Field(gt=0, le=limits.MAX_YEARS)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Input(_Part):
    """A predictor. The data dictionary fills in the description of one that it knows."""

    kind: Literal["number", "flag", "category"] | None = None
    title: str | None = None
    unit: str | None = None
    levels: Annotated[tuple[Name, ...], Field(max_length=limits.MAX_LEVELS)] | None = None
    sex: Literal["female", "male"] | None = None

    round_down: bool = False
    min: Number | None = None
    max: Number | None = None
    below: Number | None = None
    outside: Literal["clamp", "no_score"] = "no_score"
    if_missing: str | None = None
    overridden_by: str | None = None


class Term(_Part):
    """With x = variable / scale, the value is x**power * ln(x)**log_power - centre."""

    variable: str
    scale: Annotated[Number, Field(gt=0)] = 1
    power: Number = 1
    log_power: Annotated[int, Field(ge=0)] = 0
    centre: Number = 0


class Interaction(_Part):
    term: str
    other: str = Field(alias="with")
    level: str | None = None
    coefficient: Number


class Formula(_Part):
    """risk = 1 - baseline_survival ** exp(coefficients + levels + interactions)."""

    baseline_survival: Annotated[dict[Years, Probability], Field(min_length=1)]
    terms: dict[str, Term] = {}
    coefficients: dict[str, Number] = {}
    levels: dict[str, dict[str, Number]] = {}
    interactions: tuple[Interaction, ...] = ()


class EquationFile(_Part):
    format_version: Literal[1]
    name: Name
    title: str = ""
    outcome: str = "the outcome"
    source: str = ""
    notice: str = ""
    time_column: Name = "time"
    event_column: Name = "event"
    exclusions: tuple[Name, ...] = ()
    required: tuple[Name, ...] = ()
    default_threshold: Probability | None = None
    inputs: dict[Name, Input]
    sexes: dict[Literal["female", "male", "all"], Formula]
