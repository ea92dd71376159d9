"""From a raw export to the cohort table."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from qvalidate.checks import as_list
from qvalidate.cohort.write import separator_for
from qvalidate.errors import InputError
from qvalidate.options import takes
from qvalidate.output import StrPath, expanded
from qvalidate.ukb.attributes import in_cohort_order
from qvalidate.ukb.baseline import derive_baseline
from qvalidate.ukb.codes import PREFIX_SYSTEMS, CodeLists, bits
from qvalidate.ukb.completeness import check_complete
from qvalidate.ukb.conditions import derive_conditions
from qvalidate.ukb.export import Export, read_export
from qvalidate.ukb.follow_up import censoring_days, check_censoring, derive_outcomes
from qvalidate.ukb.notes import describe_derivation
from qvalidate.ukb.options import DeriveOptions
from qvalidate.ukb.records import RecordReader, Records, combined
from qvalidate.ukb.summary import Summary, summarise
from qvalidate.ukb.tables import load_tables

if TYPE_CHECKING:
    from qvalidate.keywords import DeriveKeywords

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Derivation:
    """A derived cohort with an account of it. Get one from `derive_with_summary`.

    Attributes
    ----------
    cohort : DataFrame
        One row a participant, as `derive` returns it. It is individual-level data.
    summary : Summary
        Prevalences, missing values and events, beside published figures.

    Examples
    --------
    >>> import qvalidate as qv
    >>> qv.simulate.write("synthetic-export.csv", 100, "exporter")
    >>> derivation = qv.ukb.derive_with_summary("synthetic-export.csv")
    >>> len(derivation.cohort), derivation.summary.participants
    (100, 100)
    """

    cohort: pd.DataFrame
    summary: Summary


@takes(DeriveOptions)
def derive(
    exports: StrPath | Iterable[StrPath], **options: "Unpack[DeriveKeywords]"
) -> pd.DataFrame:
    """Turn UK Biobank export files into one row a participant, in order of identifier.

    Only withdrawals are left out. Hospital and death records are taken to be complete up to each
    country's censoring date, so give those of your release. Someone with no record of a condition
    is taken not to have it. docs/uk-biobank-rules.md gives every rule.

    Parameters
    ----------
    exports : path or list of paths
        The export's CSV or TSV files, or a folder of them.

    Returns
    -------
    DataFrame
        Predictors, exclusion flags, outcomes and attributes. The rules' caveats and the choices
        made are in `attrs["notes"]`, which a validation report shows.

    Raises
    ------
    InputError
        If a keyword is misspelt, a field is absent or unreadable, or the records end well before
        a censoring date.

    References
    ----------
    Sudlow C, et al. UK Biobank: an open access resource for identifying the causes of a wide range
    of complex diseases of middle and old age. PLoS Med 2015;12:e1001779.

    Examples
    --------
    >>> import qvalidate as qv
    >>> _ = qv.simulate.write("synthetic-export.csv", 100, "exporter")
    >>> cohort = qv.ukb.derive("synthetic-export.csv", statins="any")
    >>> cohort[["age", "cvd_time", "cvd_event"]].shape
    (100, 3)
    """
    return derive_with_summary(exports, **options).cohort


@takes(DeriveOptions)
def derive_with_summary(
    exports: StrPath | Iterable[StrPath], **options: "Unpack[DeriveKeywords]"
) -> Derivation:
    """Do as `derive` does, and also give the prevalences, missingness and events that it found.

    Read the summary before you trust the cohort: a prevalence far from the published one points
    to a faulty export or code list.

    Parameters
    ----------
    exports : path or list of paths
        The export's CSV or TSV files, or a folder of them.

    Returns
    -------
    Derivation
        The `cohort` and its `summary`.

    Raises
    ------
    InputError
        Where `derive` does.

    Examples
    --------
    >>> import qvalidate as qv
    >>> qv.simulate.write("synthetic-export.csv", 100, "exporter")
    >>> list(qv.ukb.derive_with_summary("synthetic-export.csv").summary.events.index)
    ['cvd', 'diabetes', 'stroke']
    """
    chosen = DeriveOptions(**options)
    paths = export_files(exports)
    tables = load_tables(chosen)
    lists = CodeLists(tables.codelists, chosen)
    export = read_export(paths, tables, chosen)
    check_complete(export)

    logger.info("Deriving predictors and outcomes")
    baseline = _baseline_days(export)
    people, notes = derive_baseline(export, chosen)
    reader = RecordReader(export, lists, chosen)
    deaths = reader.deaths()
    hospital, record_counts = _listed_hospital_records(reader, deaths.day, people, chosen)
    first_occurrences = reader.first_occurrences()
    dated = {"hospital": hospital}
    if chosen.first_occurrences:
        dated["first_occurrence"] = first_occurrences
        record_counts["first_occurrence"] = _count(first_occurrences)
    conditions = derive_conditions(export, lists, chosen, dated, baseline, people["sex"])

    if chosen.diagnosis_position == "primary":
        hospital = combined([reader.hospital(system, True) for system in _systems(chosen)])
    lost = np.nan_to_num(export.single(191), nan=np.inf)
    last_day = np.minimum(censoring_days(people["country"], chosen), lost)
    outcomes, certificate_only = derive_outcomes(
        combined([hospital, first_occurrences]), deaths, baseline, last_day
    )

    cohort = in_cohort_order(pd.concat([people, conditions.flags, outcomes], axis=1))
    cohort.attrs["notes"] = [*describe_derivation(export, chosen), *notes]
    oddities = {
        "withdrawn, and so left out": export.withdrawn,
        "follow-up ends before baseline": np.sum(np.minimum(last_day, deaths.day) < baseline),
        "died, but with no date": np.isnan(deaths.day).sum(),
        "HbA1c of 48 or more without known diabetes": np.sum(
            (cohort["hba1c"] >= 48) & (cohort["type1_diabetes"] + cohort["type2_diabetes"] == 0)
        ),
    }
    summary = summarise(cohort, oddities, conditions.by_source, record_counts, certificate_only)
    return Derivation(cohort, summary)


def export_files(exports: StrPath | Iterable[StrPath]) -> list[Path]:
    """The files named. A folder stands for the CSV and TSV files in it."""
    paths: list[Path] = []
    for path in map(expanded, as_list(exports)):
        inside = (file for file in path.glob("[!.]*") if separator_for(file))
        paths += sorted(inside) or [path]
    if not paths:
        raise InputError("Give at least one export file.")
    return paths


def _baseline_days(export: Export) -> np.ndarray:
    days = export.single(53)
    first, last = np.array(["2000-01-01", "2030-01-01"], "datetime64[D]").astype(int)
    if ((days < first) | (days > last)).any() or np.isnan(days).all():
        raise InputError(
            f"Field {export.tables.describe(53)} is empty, or has dates far from recruitment in "
            "2006 to 2010. Write dates as YYYY-MM-DD."
        )
    return days


def _systems(options: DeriveOptions) -> list[str]:
    return [name for name in PREFIX_SYSTEMS if name != "opcs4" or options.procedures != "none"]


def _count(records: Records) -> dict[str, int]:
    malformed = records.concepts == bits("malformed")
    undated = np.isnan(records.day)
    return {
        "codes": len(undated),
        "unreadable": int(malformed.sum()),
        "undated": int(undated.sum()),
        "undated_and_listed": int((undated & ~malformed & (records.concepts != 0)).sum()),
    }


def _listed_hospital_records(
    reader: RecordReader, death_day: np.ndarray, people: pd.DataFrame, options: DeriveOptions
) -> tuple[Records, dict[str, dict[str, int]]]:
    """Count all records and check their dates, but keep only those that a code list holds."""
    listed, counts = [], {}
    for system in _systems(options):
        records = reader.hospital(system)
        if system == "icd10":
            dated = {"diagnoses": records[:2], "deaths": (np.arange(len(people)), death_day)}
            check_censoring(dated, people["country"], options)
        counts[system] = _count(records)
        listed.append(records.where(records.concepts != 0))
    return combined(listed), counts
