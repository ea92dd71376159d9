"""The result of a validation: tidy tables, and a record of how they were made."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from qvalidate.output import StrPath
from qvalidate.validation.cautions import all_cautions
from qvalidate.validation.multiplicity import adjust

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Whole, unprotected tables; docs/results.md gives their columns. None has a row per person.

    `run` holds the versions, settings, input's hash, each model's description and the notes.
    """

    metrics: pd.DataFrame
    parity: pd.DataFrame
    heterogeneity: pd.DataFrame
    comparison: pd.DataFrame
    calibration: pd.DataFrame
    calibration_curves: pd.DataFrame
    decision_curves: pd.DataFrame
    recalibration: pd.DataFrame
    groups: pd.DataFrame
    agreement: pd.DataFrame
    incidence: pd.DataFrame
    censoring_model: pd.DataFrame
    censoring_check: pd.DataFrame
    flow: pd.DataFrame
    adjustments: pd.DataFrame
    baseline: pd.DataFrame
    imputation_traces: pd.DataFrame
    imputation_summary: pd.DataFrame
    imputation_set_aside: pd.DataFrame
    cautions: pd.DataFrame
    run: dict[str, Any]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "run"}

    def save(
        self, folder: StrPath, *, min_count: int | None = None, title: str | None = None
    ) -> None:
        """Write the report, figures and tables to `folder`, with small counts withheld.

        `min_count` replaces the limit given to `validate`; 0 withholds nothing.
        """
        from qvalidate.report.store import save

        save(self, folder, min_count=min_count, title=title)

    def summary(self) -> str:
        """The main findings in a few lines. It obeys the minimum count, since logs get shared."""
        from qvalidate.report.summary import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from qvalidate.report.summary import as_html

        return as_html(self)

    def __repr__(self) -> str:
        return f"<Result for {', '.join(model['name'] for model in self.run['models'])}>"


# What a table's columns are when a validation gives it no rows.
_GROUP = "model horizon attribute group"
_EMPTY_COLUMNS = {
    "comparison": "model versus horizon attribute group metric threshold difference lower upper "
    "p_value se n events note",
    "recalibration": f"{_GROUP} link intercept intercept_lower intercept_upper slope slope_lower "
    "slope_upper note",
    "agreement": f"{_GROUP} aalen_johansen weighted_km difference agrees r_survfit r_difference "
    "r_agrees",
    "incidence": "model horizon time aalen_johansen weighted_km naive_km events competing censored "
    "at_risk",
    "censoring_model": "model horizon term log_hazard_ratio",
    "censoring_check": "model horizon metric estimate se lower upper p_value note",
    "adjustments": "model adjustment n",
    "cautions": "model attribute group kind text",
}


def assemble(parts: Mapping[str, Iterable[pd.DataFrame]], run: dict[str, Any]) -> Result:
    """Join each table's parts, in the order of the models in `run`."""
    position = {model["name"]: at for at, model in enumerate(run["models"])}
    tables = {}
    for name in (field.name for field in fields(Result) if field.name != "run"):
        given = list(parts.get(name, []))
        if filled := [part for part in given if len(part)]:
            filled.sort(key=lambda part: position[part["model"].iloc[0]])
            tables[name] = pd.concat(filled, ignore_index=True)
        else:
            columns = given[0].columns if given else _EMPTY_COLUMNS.get(name, "model").split()
            tables[name] = pd.DataFrame(columns=columns)
    tables |= adjust(tables["parity"], tables["heterogeneity"])
    return Result(**tables | {"cautions": all_cautions(tables, run)}, run=run)
