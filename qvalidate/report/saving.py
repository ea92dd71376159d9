"""Save a result as a folder with its report. docs/results.md describes the folder."""

from collections.abc import Sequence

from qvalidate.output import StrPath, atomic_folder, check_folder
from qvalidate.report import page
from qvalidate.report.content import Section
from qvalidate.results import Result, protect, write_tables
from qvalidate.results import load as load


def save(
    result: Result,
    folder: StrPath,
    *,
    min_count: int | None = None,
    round_totals: bool | None = None,
    title: str | None = None,
    sections: Sequence[Section] = (),
) -> Result:
    """Write the report, figures and tables, as `Result.save` does, with any sections of your own.

    Parameters
    ----------
    result : Result
        From `validate` or `load`.
    folder, min_count, round_totals, title
        As in `Result.save`.
    sections : sequence of Section
        They are written as they are, so they must hold no small count.

    Returns
    -------
    Result
        The protected tables that were saved.

    Examples
    --------
    >>> import qvalidate as qv
    >>> result = qv.validate(qv.simulate.cohort(1000, missing=False), "qrisk3", r_check=False)
    >>> saved = qv.report.save(result, "report", sections=[qv.report.Section("Funding", ["None."])])
    """
    check_folder(folder)
    safe = protect(result, min_count, round_totals)
    with atomic_folder(folder) as scratch:
        write_tables(safe.tables, safe.run, scratch)
        page.write_report(safe, scratch, title=title, sections=sections)
    return safe
