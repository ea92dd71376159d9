"""What a study returns, and how it is saved."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import pandas as pd

from qvalidate import report
from qvalidate.ckd import disclosure, individuals
from qvalidate.ckd.model import KidneyModel
from qvalidate.output import StrPath
from qvalidate.report.disclosure import protect
from qvalidate.validation import Result

_PACKAGES = {"detect": "detection", "stratify": "tiers", "progression": "networks"}


def _all_metrics(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    if "tier_metrics" not in tables:
        return tables["metrics"]
    both = pd.concat([tables["tier_metrics"], tables["metrics"]], ignore_index=True)
    return both[list(tables["metrics"])]


@dataclass(frozen=True, repr=False, eq=False)
class Study:
    """A finished study. Nothing is withheld here; `save` and `summary` withhold small counts.

    result: the core's validation of the held-out risks.
    tables: the study's own tables, none of which has a row about one person.
    model: the fitted estimator that the report explains.
    people, risks: the rows that were evaluated, and their held-out risks.
    """

    result: Result
    tables: dict[str, pd.DataFrame]
    model: KidneyModel
    people: pd.DataFrame
    risks: pd.DataFrame

    @property
    def metrics(self) -> pd.DataFrame:
        """Every model's metrics, in the columns of the core's metrics.csv."""
        return _all_metrics(self.result.tables | self.tables)

    def summary(self) -> str:
        """The main figures and warnings as text."""
        tables = protect(self.result).tables | self._own_tables()
        table = self._layout().headline(tables, self.result.run["study"]).fillna("-")
        return "\n".join([table.to_string(index=False), *self.result.run["notes"]])

    def save(self, folder: StrPath) -> None:
        """Write the shareable report: no small count, no row about one person, and no model."""
        layout, own = self._layout(), self._own_tables()
        tables = protect(self.result).tables | own
        parts = layout.parts(tables, self.result.run["study"], self.model.scale())
        own["metrics"] = _all_metrics(tables)
        report.save(self.result, folder, title=layout.TITLE, sections=parts, tables=own)

    def save_individuals(self, folder: StrPath) -> None:
        """Write people's held-out risks, a beeswarm and three people's explanations."""
        individuals.save_held_out(self.model, self.people, self.risks, folder)

    def _layout(self) -> ModuleType:
        return import_module(f"qvalidate.ckd.{_PACKAGES[self.result.run['study']['name']]}.report")

    def _own_tables(self) -> dict[str, pd.DataFrame]:
        return disclosure.protect(self.tables, self.result.run["settings"]["min_count"])
