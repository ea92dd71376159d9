"""Take from the user's table every column that a validation needs, typed and checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from qvalidate.cohort import Column, dictionary, select_columns
from qvalidate.cohort.columns import header_key, uk_biobank_attributes
from qvalidate.equations.scoring import predictor_columns
from qvalidate.errors import InputError, raise_problems, suggestion
from qvalidate.validation.fitted import read_feature
from qvalidate.validation.fitted_labels import feature_name
from qvalidate.validation.groups import (
    Attribute,
    attribute_columns,
    attribute_parts,
    build_attributes,
)
from qvalidate.validation.settings import Settings
from qvalidate.validation.sources import Source, absent_time_problems


@dataclass(frozen=True)
class Inputs:
    """Every row of the table. A column can be a predictor, an attribute and a covariate at once."""

    table: pd.DataFrame
    attributes: dict[str, Attribute]
    covariates: pd.DataFrame
    is_uk_biobank: bool


def _analysis_columns(sources: list[Source], settings: Settings) -> list[Column]:
    columns = predictor_columns([source.equation for source in sources if source.equation])
    for source in sources:
        flags = source.equation.exclusions if source.equation else ()
        columns += [column for column in source.columns if column.kind == "risk"]
        columns += [dictionary().get(flag) or Column(flag, "flag") for flag in flags]
        columns += [Column(source.time, "time")] if source.time else []
        columns.append(Column(source.event, "event"))
    columns += [Column(settings.weights, "weight")] if settings.weights else []
    kinds: dict[str, str] = {}
    for column in columns:
        if kinds.setdefault(column.name, column.kind) != column.kind:
            raise InputError(
                f"Column '{column.name}' cannot be both the {kinds[column.name]} and the "
                f"{column.kind}. Give each its own column."
            )
    return columns


def _features(
    frame: pd.DataFrame, sources: list[Source], settings: Settings, problems: list[str]
) -> pd.DataFrame:
    found = {
        name: read_feature(frame, name, settings.recode.get(feature_name(name), {}))
        for name in dict.fromkeys(name for source in sources for name in source.features)
    }
    if absent := [name for name, values in found.items() if values is None]:
        problems.append(
            f"The fitted model needs one column each of {', '.join(map(repr, absent))}."
        )
        return pd.DataFrame()
    return pd.DataFrame({feature_name(name): values for name, values in found.items()})


def read_inputs(frame: pd.DataFrame, sources: list[Source], settings: Settings) -> Inputs:
    """Raises one InputError that lists all of the table's problems."""
    parts = attribute_parts([*settings.by, *filter(None, [settings.recalibrate_by])], frame)
    roles = [
        _analysis_columns(sources, settings),
        attribute_columns(parts, settings),
        [Column(name, "covariate") for name in settings.censoring_covariate],
    ]
    problems: list[str] = []

    def select(columns: list[Column]) -> pd.DataFrame:
        # A setting for a column of another role must not look like a misspelling in this one.
        others = _names(column for role in roles for column in role) - _names(columns)
        fitted = {name for s in sources if s.fitted for name in (s.name, *s.inputs)}
        others |= fitted - _names(columns)
        options: dict[str, Any] = {
            option: {k: v for k, v in getattr(settings, option).items() if k not in others}
            for option in ("map", "assume", "recode", "unit")
        }
        try:
            return select_columns(frame, columns, **options) if columns else pd.DataFrame()
        except InputError as error:
            problems.extend(error.problems)
            return pd.DataFrame()

    table, labels, covariates = map(select, roles)
    features = _features(frame, sources, settings, problems)
    problems += absent_time_problems([*frame.columns, *frame.index.names], sources, settings)
    described = [*dictionary(), *map(str, frame.columns), *_names(roles[0]), "follow_up"]
    problems += [
        f"--derivation names '{name}', which is not a column.{suggestion(name, described)}"
        for name in (key.partition("=")[0] for key in settings.derivation)
        if name not in described
    ]
    raise_problems(list(dict.fromkeys(problems)))
    is_uk_biobank = {header_key(header) for header in frame.columns} >= set(uk_biobank_attributes())
    first_is_reference = uk_biobank_attributes() if is_uk_biobank else ()
    return Inputs(
        table.assign(**{str(name): features[name] for name in features}),
        build_attributes(labels, parts, settings, first_is_reference),
        covariates,
        is_uk_biobank,
    )


def _names(columns: Iterable[Column]) -> set[str]:
    return {column.name for column in columns}
