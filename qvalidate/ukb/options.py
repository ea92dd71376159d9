"""The choices that a derivation makes, checked once for the library, commands and studies."""

from datetime import date
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_validator

from qvalidate.checks import as_list, parse

DAYS_PER_YEAR = 365.25
FASTING_HOURS = 8


class DeriveOptions(BaseModel):
    """Options of `qvalidate.ukb.derive`. docs/uk-biobank-rules.md explains each."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    withdrawn: tuple[Path, ...] = ()
    censor_england: date = date(2022, 10, 31)
    censor_scotland: date = date(2022, 8, 31)
    censor_wales: date = date(2022, 5, 31)
    family_history: Literal["touchscreen", "none"] = "touchscreen"
    statins: Literal["named", "any"] = "named"
    procedures: Literal["core", "all", "none"] = "core"
    diagnosis_position: Literal["any", "primary"] = "any"
    first_occurrences: bool = False
    smoker_without_count: Literal["light", "moderate", "heavy", "missing"] = "moderate"
    optional_codes: tuple[str, ...] = ()
    date_order: Literal["dmy", "mdy"] | None = None
    encoding: str | None = None
    fields: Path | None = None
    codings: Path | None = None
    codelists: Path | None = None

    @field_validator("withdrawn", "optional_codes", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return as_list(value)

    @field_validator("censor_england", "censor_scotland", "censor_wales")
    @classmethod
    def _after_recruitment_began(cls, value: date) -> date:
        if not 2006 <= value.year <= 2100:
            raise ValueError("give a date from 2006 to 2100, as YYYY-MM-DD")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "".encode(value or "utf8")
        except LookupError:
            raise ValueError("try cp1252 or utf-16") from None
        return value

    @property
    def censoring_dates(self) -> dict[str, date]:
        """The last day of follow-up in each country."""
        return {
            "England": self.censor_england,
            "Scotland": self.censor_scotland,
            "Wales": self.censor_wales,
        }


def check_options(options: dict[str, Any]) -> DeriveOptions:
    """Build the options, or raise one error that lists what is wrong with them."""
    return parse(DeriveOptions, options)
