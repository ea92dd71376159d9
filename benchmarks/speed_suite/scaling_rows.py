"""The rows that hold qvalidate to a limit, or to its own plain run."""

from collections.abc import Iterator

from speed_suite import ATTRIBUTES, IMPUTATIONS
from speed_suite.agreement import Agreement, absolute, compare, standard_errors
from speed_suite.bench import QVALIDATE, Bench
from speed_suite.processes import python, run
from speed_suite.table import Row
from speed_suite.timing import Measurement, best

_CLIFF = 3
_QRISK3 = ("--model=qrisk3", "--no-r-check")
_PLAIN = (
    "The plain run is the whole command for QRISK3: five imputations, eight attributes, report."
)
_CALL = "Both times are of qvalidate.validate from the CSV, without start-up or report."


def _same_answer(changed: Measurement, plain: Measurement, *, auc: bool = True) -> Agreement:
    overall = {name: one for name, one in plain.answer.items() if "/overall/" in name}
    tolerances = {"observed_risk": absolute(1e-5)} | ({"auc": standard_errors(1)} if auc else {})
    return compare(changed.answer, overall, tolerances)


def _no_cliff(
    job: str, ours: Measurement, plain: Measurement, method: str, auc: bool = True
) -> Row:
    return Row(
        job,
        ours,
        method,
        f"at most {_CLIFF}x",
        ours.seconds <= _CLIFF * plain.seconds,
        "the plain run",
        plain,
        agreement=_same_answer(ours, plain, auc=auc),
    )


def memory(bench: Bench) -> Iterator[Row]:
    ours = bench.plain_command()
    yield Row("One model (the plain run)", ours, _PLAIN, "under 2 GB", ours.peak_gb < 2)


def tenfold(bench: Bench) -> Iterator[Row]:
    plain, cohort = bench.plain_call(), bench.cohort(10 * bench.n, "plain")
    ours = python("ours.validate", cohort=cohort, by=ATTRIBUTES)
    cohort.unlink()
    met = ours.seconds <= 12 * plain.seconds and ours.peak_gb < 12
    job = f"{10 * bench.n:,} people, no report"
    yield Row(job, ours, _CALL, "at most 12x, under 12 GB", met, "the plain run", plain)


def fifty_imputations(bench: Bench) -> Iterator[Row]:
    plain, gaps = bench.plain_command(), bench.eligible(bench.n, "qrisk3").gaps
    ours = bench.command(bench.cohort(bench.n, "plain"), *_QRISK3, "--imputations=50")
    limit = plain.peak_gb + (50 - IMPUTATIONS) * gaps * 8 / 1e9
    yield Row(
        "50 imputations",
        ours,
        f"The limit is the plain run's peak, plus 8 bytes for each of {gaps:,} gaps in each extra "
        "data set.",
        f"at most {limit:.3f} GB",
        ours.peak_gb <= limit,
        "the plain run",
        plain,
        agreement=_same_answer(ours, plain),
    )


def continuous_times(bench: Bench) -> Iterator[Row]:
    ours = bench.command(bench.cohort(bench.n, "continuous"), *_QRISK3)
    method = "Up to half a day is added to each time at random, so that none is tied."
    yield _no_cliff("Continuous times", ours, bench.plain_command(), method)


def many_groups(bench: Bench) -> Iterator[Row]:
    cohort, by = bench.cohort(bench.n, "groups"), (*ATTRIBUTES, "practice")
    method = "A ninth attribute with 500 random groups, which also enters the imputation model."
    ours = bench.command(cohort, *_QRISK3, by=by)
    yield _no_cliff("500 more groups", ours, bench.plain_command(), method)
    ours = python("ours.validate", cohort=cohort, by=by)
    yield _no_cliff("500 more groups, no report", ours, bench.plain_call(), _CALL)


def missingness(bench: Bench) -> Iterator[Row]:
    ours = bench.command(bench.cohort(bench.n, "missing"), *_QRISK3)
    method = "Each of the six incomplete predictors is missing for 30% of people."
    yield _no_cliff("30% missing", ours, bench.plain_command(), method, auc=False)


def r_check(bench: Bench) -> Iterator[Row]:
    plain = bench.plain_command()
    ours = bench.command(bench.cohort(bench.n, "plain"), "--model=qrisk3", "--r-check")
    yield Row(
        "With the R check",
        ours,
        f"The check adds {ours.seconds - plain.seconds:.1f} s. The peak is that of the larger "
        "process, Python or R.",
        against="the plain run",
        other=plain,
        agreement=compare(
            ours.answer, {"r_difference": {"value": 0}}, {"r_difference": absolute(1e-8)}
        ),
    )


def help_text(bench: Bench) -> Iterator[Row]:
    ours = best(lambda: run(*QVALIDATE, "--help"))
    yield Row(
        "`qvalidate --help`", ours, "The whole process.", "under 0.33 s", ours.seconds < 1 / 3
    )


def small_cohort(bench: Bench) -> Iterator[Row]:
    ours = bench.command(bench.cohort(1000, "plain"), *_QRISK3)
    method = "The plain run on 1,000 people."
    yield Row("1,000 people, with report", ours, method, "under 5 s", ours.seconds < 5)
