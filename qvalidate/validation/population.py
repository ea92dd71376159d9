"""The eligible people of one or more models: their outcomes, groups and completed data sets."""

import logging
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from qvalidate.cohort import Column, dictionary
from qvalidate.errors import InputError
from qvalidate.estimators.estimate import Array
from qvalidate.imputation import Imputations, impute_typed
from qvalidate.validation import baseline
from qvalidate.validation.cautions import Caution
from qvalidate.validation.fitted_labels import feature_name
from qvalidate.validation.groups import OVERALL, Group, split
from qvalidate.validation.inputs import Inputs
from qvalidate.validation.settings import Settings
from qvalidate.validation.sources import Source

logger = logging.getLogger(__name__)


class Population:
    """The people marked in `kept`, for models that share an outcome."""

    def __init__(
        self, sources: list[Source], inputs: Inputs, kept: Array, settings: Settings
    ) -> None:
        self.sources, self.settings = sources, settings
        self.title = " and ".join(source.name for source in sources)
        rows = np.flatnonzero(kept)
        self.n = len(rows)

        def numbers(name: str | None) -> Array | None:
            return inputs.table[name].to_numpy()[rows] if name else None

        self.time, self.weights = numbers(sources[0].time), numbers(settings.weights)
        self.event = inputs.table[sources[0].event].to_numpy()[rows].astype(np.int8)
        names = list(dict.fromkeys(name for source in sources for name in source.inputs))
        self.table = pd.DataFrame(
            {name: inputs.table[name].array[rows] for name in names}, copy=False
        )
        self.covariates = inputs.covariates.iloc[rows] if settings.censoring_covariate else None
        self.attributes = {name: one.among(rows) for name, one in inputs.attributes.items()}
        self.groups = [Group(OVERALL, OVERALL, slice(None), self.n)]
        self.groups += [group for name in settings.by for group in split(self.attributes[name])]
        self.cautions: list[Caution] = []
        # Why a group, by (attribute, label), gets no verdict on parity.
        self.unjudged: dict[tuple[str, str], str] = {}
        self._completed: dict[str, list[tuple[Array, Array]]] = {}

    @cached_property
    def _ruled(self) -> pd.DataFrame:
        table = self.table
        for source in self.sources:
            table = source.equation.apply_input_rules(table) if source.equation else table
        return table

    @cached_property
    def imputations(self) -> Imputations | None:
        """None where no model lacks an input."""
        table, settings = self._ruled, self.settings
        if not any(table[name].hasnans for name in table):
            return None
        if empty := [name for name in table if table[name].isna().all()]:
            raise InputError(
                f"Nobody eligible for {self.title} has a value for {', '.join(map(repr, empty))}, "
                "so it cannot be imputed. Remove the column and give --assume NAME=VALUE."
            )
        logger.info("Imputing %s for %s people", self.title, f"{self.n:,}")
        only_for = {
            column.name: (table["sex"] == column.sex).to_numpy()
            for source in self.sources
            for column in source.columns
            if column.sex
        }
        attributes = {name: attribute.values for name, attribute in self.attributes.items()}
        return impute_typed(
            table,
            time=self.time,
            event=self.event,
            attributes=pd.DataFrame(attributes, index=table.index),
            only_for=only_for,
            imputations=settings.imputations,
            iterations=settings.iterations,
            seed=settings.seed,
            imputer=settings.imputer,
            jobs=settings.jobs,
        )

    @property
    def data_sets(self) -> int:
        return 1 if self.imputations is None else len(self.imputations)

    def completed(self) -> Iterator[pd.DataFrame]:
        """Each completed table in turn, so that only one is held at a time."""
        if self.imputations is None:
            yield self.table
            return
        self._completed = {name: [] for name in self.imputations.methods}
        for filled in self.imputations:
            # Each model applies its own input rules, so it gets the other columns untouched.
            table = self.table.copy(deep=False)
            for name, summaries in self._completed.items():
                table[name] = filled[name]
                summaries.append(baseline.summarise(filled[name]))
            yield table

    def baseline(self, source: Source) -> pd.DataFrame:
        """Call this after going through `completed`."""
        columns = list(source.columns)
        for feature in source.features:
            name = feature_name(feature)
            kind = "number" if self.table[name].dtype == float else "category"
            columns.append(Column(name, kind, str(feature)))  # type: ignore[arg-type]
        table = self._ruled.copy(deep=False)
        for name in self.settings.by:
            if name not in table and len(self.attributes[name].parts) == 1:
                table[name] = self.attributes[name].values
                columns.append(
                    Column(name, "attribute", getattr(dictionary().get(name), "title", ""))
                )
        rows = baseline.baseline_table(columns, table, self._completed, self.time, self.event)
        return baseline.with_derivation(rows, self.settings.derivation)
