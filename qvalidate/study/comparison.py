"""Tables across a study's jobs. They are made from saved results, so they show nothing new."""

from itertools import combinations

import pandas as pd

from qvalidate.metrics.tidy import OVERALL
from qvalidate.results import Result
from qvalidate.study.job import Job

Results = list[tuple[Job, Result]]

_GROUP = ["model", "horizon", "attribute", "group"]


def stacked(results: Results, name: str) -> pd.DataFrame:
    """One table of every job, with the cohort and the analysis as its first columns."""
    rows = [
        {"cohort": job.cohort, "analysis": job.analysis} | row
        for job, result in results
        for row in result.tables[name].to_dict("records")
    ]
    return pd.DataFrame(rows, columns=["cohort", "analysis", *results[0][1].tables[name]])


def summarise(results: Results) -> pd.DataFrame:
    """Every metric of each job's whole cohort."""
    metrics = stacked(results, "metrics")
    overall = metrics[metrics["attribute"] == OVERALL]
    return overall.drop(columns=["attribute", "group"]).reset_index(drop=True)


def close_counts(results: Results) -> pd.DataFrame:
    """Groups whose people or events differ by less than the limit between two analyses."""
    rows = []
    for (job, result), (other, versus) in combinations(results, 2):
        if job.cohort != other.cohort:
            continue
        both = result.groups.merge(versus.groups, on=_GROUP, suffixes=("", "_versus"))
        for count in ("n", "events"):
            gap = (both[count].astype(float) - both[f"{count}_versus"].astype(float)).abs()
            close = both.loc[(gap > 0) & (gap < job.settings.min_count), _GROUP]
            names = job.cohort, job.analysis, other.analysis
            rows += [(*names, *group, count) for group in close.itertuples(index=False)]
    return pd.DataFrame(rows, columns=["cohort", "analysis", "versus", *_GROUP, "count"])
