"""A study's jobs are protected together. The cohort has 600 people, and 3 at the site 'rare'."""

import pytest

import qvalidate as qv
from qvalidate.study import steps

pytestmark = pytest.mark.usefixtures("tables_only")

FIVE_YEARS = "[analyses.five]\nhorizon = 5\n"


@pytest.fixture
def other(cohort, tmp_path):
    """The lines for a second cohort, of the first people of the first."""

    def write(people, name="other"):
        cohort.head(people).to_csv(tmp_path / f"{name}.csv", index=False)
        return f'[cohorts.{name}]\nfile = "{name}.csv"\n'

    return write


def records(path):
    return [qv.load(job.folder).run for job in qv.run_study(path, jobs=1).jobs]


def exact(path):
    return [run["exact_totals"] for run in records(path)]


@pytest.mark.slow
def test_close_totals_are_rounded_for_as_long_as_they_are_together(study, other, monkeypatch):
    calls, validate = [], steps.validate
    monkeypatch.setattr(steps, "validate", lambda *a, **k: calls.append(1) or validate(*a, **k))
    assert exact(study(end=other(401))) == [True, True]
    assert exact(study(end=other(401) + other(598, "close"))) == [False, True, False]
    assert exact(study(end=other(401))) == [True, True]
    assert exact(study("min_count = 10\nround_totals = true", other(401))) == [False, False]
    assert len(calls) == 3


def test_a_total_that_one_job_rounds_is_not_exact_in_another(study, cohort, tmp_path):
    cohort.assign(score=cohort["p"].round(1) + 0.01).to_csv(tmp_path / "cohort.csv", index=False)
    assert exact(study(end=FIVE_YEARS)) == [True, True]
    assert exact(study(end=FIVE_YEARS + 'risk = "score"')) == [False, False]


def test_subgroups_picked_by_where_cannot_be_taken_from_the_whole(study):
    parts = "[analyses.a]\nwhere = 'site = north'\n[analyses.b]\nwhere = 'site = east'"
    assert exact(study(end=parts)) == [True, False, False]


def test_the_strictest_protection_holds_for_every_job(study, other):
    runs = records(study("min_count = 0", other(401) + "min_count = 7\nround_totals = true"))
    assert [(run["withheld_below"], run["exact_totals"]) for run in runs] == [(7, False)] * 2


def test_a_job_that_fails_rounds_no_other(study, other):
    path = study(end=other(598) + 'by = "site"\nreference = { site = "nowhere" }')
    mine, failed = qv.run_study(path, jobs=1).jobs
    assert failed.status == "failed"
    assert qv.load(mine.folder).run["exact_totals"]
