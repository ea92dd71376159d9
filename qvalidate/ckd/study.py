"""What a study returns, and how it is saved."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from types import ModuleType

import pandas as pd

from qvalidate.ckd import disclosure, individuals
from qvalidate.ckd.model import KidneyModel
from qvalidate.output import StrPath, atomic_folder, check_folder
from qvalidate.report import Section, Table, text, write_page
from qvalidate.report.sections import data, performance, record
from qvalidate.report.view import choose
from qvalidate.results import Result, protect
from qvalidate.results.store import write_tables

_PACKAGES = {"detect": "detection", "stratify": "tiers", "progression": "networks"}
_WITHHOLDING = (
    "Throughout, a value is withheld if it could reveal a count under {}. For data that are "
    "already public, --min-count 0 shows everything."
)
# Not every terminal or log can encode these.
_PLAIN = str.maketrans({text.MINUS: "-", text.DASH: "-", text.NO_BREAK: " "})


def _all_metrics(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    if "tier_metrics" not in tables:
        return tables["metrics"]
    both = pd.concat([tables["tier_metrics"], tables["metrics"]], ignore_index=True)
    return both[list(tables["metrics"])]


def _audit(result: Result) -> Section:
    """The core's own sections, for one model; those of every model would bury the study."""
    view = choose(result, result.run["study"]["audited"])
    parts = [data.participants(view), performance.overall(view)]
    return Section(
        f"Validation of {view.name}",
        ["The tables beside this page hold the same results for every model."],
        subsections=list(
            filter(None, [*parts, performance.subgroups(view), performance.parity(view)])
        ),
    )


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
        tables = self._safe.tables | self._own_tables()
        table = self._layout().headline(tables, self.result.run["study"])
        lines = "\n".join([table.to_string(index=False), "", *self.result.run["notes"]]).rstrip()
        return lines.translate(_PLAIN)

    def save(self, folder: StrPath) -> None:
        """Write the shareable report: no small count, no row about one person, and no model."""
        check_folder(folder)
        layout, safe, run = self._layout(), self._safe, self._safe.run
        tables = safe.tables | self._own_tables()
        limit = run["settings"]["min_count"]
        note = _WITHHOLDING.format(limit) if limit else ""
        findings = Section(
            "Findings",
            tables=[
                Table("Held-out performance (95% CI)", layout.headline(tables, run["study"]), note)
            ],
            warnings=run["notes"],
        )
        parts = layout.parts(tables, run["study"], self.model.scale())
        parts = [findings, *parts, _audit(safe), record.provenance(run)]
        tables["metrics"] = _all_metrics(tables)
        tables.pop("tier_metrics", None)
        with atomic_folder(folder) as scratch:
            write_tables(tables, run, scratch)
            subtitle = f"Data: {run['input']['name']} · qvalidate {run['versions']['qvalidate']}"
            write_page(parts, scratch, title=layout.TITLE, subtitle=subtitle)

    def save_individuals(self, folder: StrPath) -> None:
        """Write people's held-out risks, a beeswarm and three people's explanations."""
        individuals.save_held_out(self.model, self.people, self.risks, folder)

    @cached_property
    def _safe(self) -> Result:
        return protect(self.result)

    def _layout(self) -> ModuleType:
        return import_module(f"qvalidate.ckd.{_PACKAGES[self.result.run['study']['name']]}.report")

    def _own_tables(self) -> dict[str, pd.DataFrame]:
        return disclosure.protect(self.tables, self.result.run["settings"]["min_count"])
