"""The one path from held-out risks to the core's result, and the options that all studies share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from importlib.metadata import version
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from qvalidate import limits
from qvalidate.checks import as_list
from qvalidate.ckd import hints
from qvalidate.ckd.columns import Names, Table, as_stated, load, require_columns, respelled
from qvalidate.ckd.sample import Sample
from qvalidate.cohort import read_table
from qvalidate.cohort.columns import dictionary, header_key
from qvalidate.cohort.settings import Pairs, as_pairs
from qvalidate.errors import InputError
from qvalidate.metrics.tidy import OVERALL
from qvalidate.output import expanded
from qvalidate.parallel import worker_count
from qvalidate.results import Result
from qvalidate.results.result import assemble
from qvalidate.validation import validate
from qvalidate.validation.groups import Group, split
from qvalidate.validation.inputs import read_inputs
from qvalidate.validation.record import describe_input
from qvalidate.validation.settings import ValidateOptions
from qvalidate.validation.sources import load_sources

SYNTHETIC = "These are synthetic people. The figures show the software at work and nothing else."
_EVENT, _PLACEHOLDER = "observed outcome", "placeholder risk"
_LIBRARIES = ("scikit-learn", "imbalanced-learn", "lightgbm", "catboost", "optuna", "shap", "lime")


@dataclass(frozen=True)
class Options:
    """The keywords of every study. All but the first three mean what they do in `validate`."""

    predictor: Names = None
    drop: Names = None
    at_baseline: Names = None
    map: Pairs = None
    recode: Pairs = None
    unit: Pairs = None
    where: Names = None
    sheet: str | None = None
    encoding: str | None = None
    by: Names = None
    band: Pairs = None
    reference: Pairs = None
    threshold: float | Sequence[float] | None = None
    min_count: int = 5
    seed: int = 1
    jobs: int | None = None

    def read(self, table: Table, *named: str | None) -> tuple[pd.DataFrame, dict[str, int]]:
        """The rows that meet `where`, and how many each condition left out in its turn.

        The columns that the user named are spelt as the user spelt them.
        """
        limits.check_count("seed", self.seed, 0, limits.MAX_CKD_SEED)
        worker_count(self.jobs)
        if None in named:
            raise InputError(
                "Name the outcome's column with --target (and --group, if it applies)."
            )
        if isinstance(table, str | PathLike):
            table = read_table(table, sheet=self.sheet, encoding=self.encoding)
        frame, cohort = as_stated(
            load(table), map=self.map, recode=self.recode, unit=self.unit, where=self.where
        )
        chosen = [*as_list(self.predictor), *as_list(self.drop), *as_list(self.at_baseline)]
        frame = respelled(frame, [*filter(None, named), *chosen])
        kept, excluded = np.ones(len(frame), bool), {}
        for condition, meets in cohort.conditions.items():
            excluded[f"Not meeting {condition}"] = int((kept & ~meets).sum())
            kept &= meets
        return frame[kept], excluded

    @property
    def identity(self) -> dict[str, str]:
        """What `map` says of the identifier, once `read` has renamed it."""
        mapped = as_pairs(self.map, "--map")
        return {"id": "id" if mapped["id"] else ""} if "id" in mapped else {}

    def with_default(self, threshold: float | Sequence[float]) -> Self:
        given = self.threshold is not None and np.size(self.threshold) > 0
        return self if given else replace(self, threshold=threshold)

    @property
    def least(self) -> int:
        """The fewest people that an explanation in the report may describe."""
        return max(self.min_count, 5)

    def audit(self) -> dict[str, Any]:
        names = ("by", "band", "reference", "threshold", "min_count", "seed")
        # The people have been screened already, under the user's own --map.
        return {name: getattr(self, name) for name in names} | {"map": {"id": None}}


study_keywords = hints.refuses_unknown_keywords([field.name for field in fields(Options)])


def subgroups(frame: pd.DataFrame, options: Options) -> list[Group]:
    """Everyone, then each subgroup. Called before any fitting, it also checks the options."""
    settings = ValidateOptions(**options.audit() | {"risk": _PLACEHOLDER, "event": _EVENT})
    # The core would offer --assume for an absent column, which the studies lack.
    findable = {*map(header_key, frame.columns), *dictionary()}
    named = (name for by in as_list(options.by) if by not in frame for name in by.split(":"))
    require_columns(frame, [name for name in named if header_key(name) not in findable])
    table = frame.assign(**{_PLACEHOLDER: 0.5, _EVENT: 0})
    attributes = read_inputs(table, load_sources(None, settings), settings).attributes
    everyone = np.arange(len(frame))
    groups = (split(attributes[name].among(everyone)) for name in settings.by)
    return [Group(OVERALL, OVERALL, everyone, len(frame)), *(g for one in groups for g in one)]


def evaluate(
    sample: Sample,
    risks: Mapping[str, np.ndarray],
    options: Options,
    *,
    level: int = 1,
    among: tuple[str, np.ndarray] | None = None,
) -> Result:
    """Validate risks of one class. `among` is why some are left out, and the rows that are not."""
    y, event = sample.y == level, f"{sample.target} = {sample.classes[level]}"
    table, excluded = sample.frame.assign(**{event: y.astype(int)}), dict(sample.excluded)
    if among:
        table = table.iloc[among[1]]
        excluded[among[0]] = len(y) - len(table)
    # However weak a model is, these are risks, and the event's codes are the study's own.
    confirmed: dict[str, Any] = {"unit": dict.fromkeys(risks, "risk"), "recode": {event: "0=0,1=1"}}
    result = validate(
        table.assign(**risks), risk=list(risks), event=event, **confirmed, **options.audit()
    )

    counts = np.array([0, *excluded.values()])
    flow = pd.DataFrame(
        {
            "step": range(len(counts)),
            "reason": ["Rows in the table", *excluded],
            "matching": counts,
            "excluded": counts,
            "remaining": len(table) + counts.sum() - counts.cumsum(),
        }
    )
    flows = pd.concat([flow.assign(model=name) for name in risks], ignore_index=True)
    return Result(result.run, result.tables, flow=flows[list(result.flow)])


def combine(
    results: Sequence[Result], table: Table, settings: dict[str, Any], notes: Iterable[str]
) -> Result:
    """One result from several, with a record of the study that made it."""
    # The report's own tables show the middle threshold.
    thresholds = sorted(results[0].run["settings"]["threshold"])
    run: dict[str, Any] = results[0].run | {
        "models": [model for result in results for model in result.run["models"]],
        "versions": results[0].run["versions"] | _versions(),
        "notes": [*([SYNTHETIC] if table is None else []), *notes],
        "study": settings | {"threshold": thresholds[len(thresholds) // 2]},
    }
    if table is None:
        run["input"] = run["input"] | {"name": "synthetic example"}
    elif isinstance(table, str | PathLike):
        run["input"] = describe_input(expanded(table), None)  # type: ignore[arg-type]
    parts = {name: [result.tables[name] for result in results] for name in results[0].tables}
    return assemble(parts, run)


def _versions() -> dict[str, str]:
    import xgboost

    return {name: version(name) for name in _LIBRARIES} | {"xgboost": xgboost.__version__}
