"""Save a result as a folder, and load it again."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from qvalidate.output import StrPath, atomic_folder
from qvalidate.report.disclosure import protect
from qvalidate.report.workbook import write_workbook
from qvalidate.validation.result import Result

logger = logging.getLogger(__name__)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, index=False)


def save(
    result: Result,
    folder: StrPath,
    *,
    min_count: int | None = None,
    title: str | None = None,
    sections: Sequence[Any] = (),
    tables: Mapping[str, pd.DataFrame] | None = None,
) -> Result:
    """Write the report, figures and tables, with small counts withheld; return what was saved."""
    from qvalidate.report.page import write_report

    safe = protect(result, min_count)
    everything = safe.tables | dict(tables or {})
    with atomic_folder(folder) as scratch:
        for name, table in everything.items():
            write_csv(table, scratch / f"{name}.csv")
        write_workbook(everything, scratch / "tables.xlsx")
        (scratch / "run.json").write_text(json.dumps(safe.run, indent=2), encoding="utf-8")
        write_report(safe, scratch, title=title, sections=sections)
    return safe


def load(folder: StrPath) -> Result:
    """The result that was saved in `folder`."""
    run = json.loads((Path(folder) / "run.json").read_text(encoding="utf-8"))
    names = [name for name in Result.__dataclass_fields__ if name != "run"]
    return Result(**{name: pd.read_csv(Path(folder) / f"{name}.csv") for name in names}, run=run)
