"""A validation's options, checked once for keywords, commands and study files alike."""

import re
from collections.abc import Mapping
from numbers import Integral
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from qvalidate import limits
from qvalidate.checks import as_list, parse
from qvalidate.cohort.labels import label_of
from qvalidate.cohort.settings import as_pairs, as_recodes
from qvalidate.cohort.units import years_in
from qvalidate.errors import raise_problems, suggestion
from qvalidate.estimators.api import check_threshold


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(values))


def _in_years(horizon: Any) -> Any:
    """A horizon such as "30 days" in years, which no short decimal gives exactly."""
    if isinstance(horizon, str) and (parts := re.fullmatch(r"([\d.]+) *([a-z]+?)s?", horizon)):
        return float(parts[1]) * years_in(f"{parts[2]}s", "horizon")
    return horizon


def _imputations(given: Any) -> Any:
    count = int(given) if isinstance(given, str) and given.isdecimal() else given
    most = limits.MAX_IMPUTATIONS
    whole = isinstance(count, Integral) and not isinstance(count, bool)
    if not (1 <= count <= most if whole else isinstance(count, str) and count == "auto"):
        raise ValueError(f"give 'auto' or a whole number from 1 to {most}")
    return count


_Listed, _Distinct = BeforeValidator(as_list), AfterValidator(_distinct)
Names = Annotated[tuple[str, ...], _Listed, _Distinct]
Threshold = Annotated[float, AfterValidator(check_threshold)]
Years = Annotated[float, Field(gt=0, le=limits.MAX_YEARS), BeforeValidator(_in_years)]


class Settings(BaseModel):
    """Every keyword of `validate` except the cohort and the models. See docs/reference.md."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    risk: Names = ()
    time: str | None = None
    event: str | None = None
    competing: str | None = None
    competing_time: str | None = None
    origin: str | None = None
    horizon: Annotated[tuple[Years, ...], _Listed, _Distinct] = Field(
        (), max_length=limits.MAX_HORIZONS
    )
    threshold: Annotated[tuple[Threshold, ...], _Listed, _Distinct] = Field(
        (), max_length=limits.MAX_THRESHOLDS
    )
    extra_metric: Annotated[tuple[Literal["harrell_c", "royston_d"], ...], _Listed] = ()

    by: Names = ()
    band: dict[str, tuple[float, ...]] = {}
    reference: dict[str, str] = {}
    parity_band: float = Field(0.8, gt=0, lt=1)

    map: dict[str, str | None] = {}
    assume: dict[str, Any] = {}
    recode: dict[str, dict[Any, Any]] = {}
    unit: dict[str, str] = {}
    where: Names = ()

    imputations: Annotated[int | Literal["auto"], BeforeValidator(_imputations)] = "auto"
    iterations: int = Field(5, ge=1, le=limits.MAX_ITERATIONS)
    imputer: Literal["native", "r"] = "native"
    complete_cases: bool = False
    as_deployed: bool = False
    seed: int = Field(1, ge=0)

    weights: str | None = None
    censoring_covariate: Names = ()
    censoring_model: Literal["auto", "strata", "cox", "risk"] = "auto"
    recalibrate: Literal["intercept", "slope"] | None = None
    recalibrate_by: str | None = None

    min_count: int = Field(5, ge=0)
    round_totals: bool = False
    r_check: bool = True
    jobs: int | None = Field(None, ge=1, le=1024)
    notes: Names = ()
    derivation: dict[str, str] = {}

    @property
    def least_imputations(self) -> int:
        return limits.MIN_AUTO_IMPUTATIONS if self.imputations == "auto" else self.imputations

    @field_validator("map", "assume", "unit", mode="before")
    @classmethod
    def _pairs(cls, given: Any, info: Any) -> Any:
        return as_pairs(given, f"--{info.field_name}")

    @field_validator("recode", mode="before")
    @classmethod
    def _recodes(cls, given: Any) -> Any:
        return as_recodes(given)

    @field_validator("reference", mode="before")
    @classmethod
    def _references(cls, given: Any) -> Any:
        return {name: label_of(level) for name, level in as_pairs(given, "--reference").items()}

    @field_validator("derivation", mode="before")
    @classmethod
    def _derivation(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            given = dict(text.rpartition("=")[::2] for text in as_list(given))
        return {name: str(figure) for name, figure in given.items()}

    @field_validator("band", mode="before")
    @classmethod
    def _bands(cls, given: Any) -> Any:
        pairs = as_pairs(given, "--band").items()
        return {k: cuts.split(",") if isinstance(cuts, str) else as_list(cuts) for k, cuts in pairs}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [*self.by, self.recalibrate_by or ""]
        parts = {*names, *(part for name in names for part in name.split(":"))}
        problems = [
            f"--{option} names '{name}', which is not among --by.{suggestion(name, parts)}"
            for option, names in (("reference", self.reference), ("band", self.band))
            for name in names
            if name not in parts
        ]
        problems += [
            f"--band {name} needs cut points in rising order, as in {name}=50,60,70."
            for name, cuts in self.band.items()
            if not cuts or list(cuts) != sorted(set(cuts))
        ]
        if "overall" in self.by:
            problems.append(
                "'overall' names the whole cohort. Rename that column to use it in --by."
            )
        if self.time and not self.event:
            problems.append("--time needs --event, the column that says how follow-up ended.")
        if self.censoring_model == "risk" and self.censoring_covariate:
            problems.append("--censoring-model risk takes the place of --censoring-covariate.")
        if self.competing_time and not self.competing:
            problems.append("--competing-time needs --competing, the flag of that event.")
        if self.recalibrate_by and not self.recalibrate:
            problems.append(
                "--recalibrate-by needs --recalibrate intercept or --recalibrate slope."
            )
        if self.as_deployed and self.complete_cases:
            problems.append("--complete-cases leaves no gaps for --as-deployed to fill. Give one.")
        if self.risk and len(self.horizon) > 1:
            problems.append("A --risk column holds risks for one horizon. Give one --horizon.")
        raise_problems(problems)
        return self


def parse_settings(options: Mapping[str, Any]) -> Settings:
    """Check keywords, of which None means the default."""
    given = {k: v for k, v in options.items() if v is not None or k not in Settings.model_fields}
    return parse(Settings, given)
