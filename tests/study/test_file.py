"""The study file: what it means, and that each fault is named before any work starts."""

from datetime import date

import pytest

from qvalidate import InputError
from qvalidate.study.names import folder_names
from qvalidate.study.plan import load_study

TOP = 'format_version = 1\nmodel = "qrisk3"\n'
RAW = "[cohorts.raw]\nsynthetic = 100\n"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("new.csv", "a.csv", "b.csv"):
        (tmp_path / "data" / name).write_text("1\n")

    def load(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return load_study(tmp_path / "study.toml")

    return load


def test_an_analysis_overrides_its_cohort_which_overrides_the_top(load, tmp_path):
    study = load(
        TOP
        + """seed = 2
        by = ["sex", "age"]
        band = { age = [50] }
        reference = { sex = "male" }
        subgroup_reports = ["age"]
        unit = { townsend = "score" }
        withdrawn = "data/a.csv"
        [cohorts.first]
        synthetic = 100
        seed = 3
        unit = { sbp = "kPa" }
        [cohorts.second]
        export = "data"
        censor_wales = 2021-01-31
        withdrawn = "data/b.csv"
        [analyses.fewer]
        cohorts = "first"
        seed = 4
        by = "sex"
        """
    )
    first, fewer, second = study.jobs
    assert [job.folder for job in study.jobs] == ["first/main", "first/fewer", "second/main"]
    assert [job.settings.seed for job in study.jobs] == [3, 4, 2]
    assert fewer.settings.unit == {"townsend": "score", "sbp": "kPa"}
    assert (first.settings.band, first.subgroup_reports) == ({"age": (50,)}, ("age",))
    assert (fewer.settings.band, fewer.subgroup_reports) == ({}, ())
    assert fewer.settings.reference == {"sex": "male"}
    assert fewer.description == "seed = 4; by = sex"
    assert [path.name for path in second.origin.files] == ["a.csv", "b.csv", "new.csv"]
    assert [path.name for path in second.origin.derive.withdrawn] == ["a.csv", "b.csv"]
    assert second.origin.derive.censor_wales == date(2021, 1, 31)
    assert (study.out, study.work) == (tmp_path / "study-reports", tmp_path / "study-work")


def test_every_problem_is_reported_at_once_and_nothing_is_written(command, tmp_path):
    (tmp_path / "study.toml").write_text(
        """model = ["qrisk4"]
        thresholds = 0.1
        [cohorts.a]
        export = "absent.csv"
        [cohorts.b]
        synthetic = 100
        imputations = 0
        [analyses.wide]
        statins = "all"
        complete_case = true
        """
    )
    done = command("run", tmp_path / "study.toml")
    assert done.status == 2
    assert "6 problems" in done.err
    for expected in [
        "no option 'thresholds'. Did you mean 'threshold'?",
        "[analyses.wide] There is no option 'complete_case'. Did you mean 'complete_cases'?",
        f"[cohorts.a] There is no file {tmp_path / 'absent.csv'}",
        "Did you mean 'qrisk3'?",
        "[cohorts.b] imputations:",
        "[analyses.wide] statins:",
    ]:
        assert expected in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]


FAULTS = {
    "later format": ("format_version = 2\nnovelty = 1", "Upgrade qvalidate"),
    "no cohort": (TOP, "has no cohort"),
    "singular heading": (TOP + "[cohort.a]\nsynthetic = 100", "Did you mean 'cohorts'"),
    "unnamed cohort": (TOP + "[[cohorts]]\nsynthetic = 100", r"\[cohorts.NAME\]"),
    "no model": (RAW, "Nothing to validate"),
    "two sources": (TOP + RAW + 'file = "data/a.csv"', "and only one"),
    "too many people": (TOP + "[cohorts.a]\nsynthetic = 1_000_000_000", "synthetic"),
    "key under a heading": (TOP + RAW + 'out = "x"', "belongs at the top"),
    "another word": (TOP + 'attributes = ["sex"]\n' + RAW, "Did you mean 'by'"),
    "jobs": (TOP + "jobs = 2\n" + RAW, "--jobs"),
    "percent": (TOP + "threshold = 10\n" + RAW, "threshold"),
    "horizon": (TOP + "horizon = 30\n" + RAW, "30"),
    "lower limit": (TOP + RAW + "[analyses.a]\nmin_count = 0", "min_count must be the same"),
    "unknown cohort": (TOP + RAW + '[analyses.a]\ncohorts = "row"', "Did you mean 'raw'"),
    "subgroups": (TOP + 'by = "sex"\nsubgroup_reports = "sx"\n' + RAW, "Did you mean 'sex'"),
    "optional codes": (TOP + RAW + 'optional_codes = "cdv"', "no optional codes"),
    "bad code list": (TOP + RAW + 'codelists = "data/a.csv"', "a.csv"),
    "bad equation": ('model = "data/a.csv"\n' + RAW, "JSON"),
    "nothing to derive": (
        TOP + '[cohorts.a]\nfile = "data/a.csv"\n[analyses.b]\nstatins = "any"',
        "would change nothing",
    ),
    "work inside out": (TOP + 'out = "x"\nwork = "x/y"\n' + RAW, "inside the other"),
    "input inside out": (TOP + 'out = "data"\n[cohorts.a]\nfile = "data/a.csv"', "holds the input"),
    "bad escape": (TOP + '[cohorts.a]\nfile = "data\\cohort.csv"', "line 4.*single quotes"),
    "valid escape": (TOP + '[cohorts.a]\nfile = "data\\new.csv"', "read as an escape"),
    "curly quotes": ("model = \u201cqrisk3\u201d\n" + RAW, "curly quotes"),
    "no quotes": ("model = qrisk3\n" + RAW, "in quotes"),
    "too many jobs": (
        TOP + RAW + "".join(f"[analyses.a{n}]\n" for n in range(1000)),
        "limit of 1,000",
    ),
}


@pytest.mark.parametrize(("text", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_file_saved_on_windows_means_the_same(load):
    clean = TOP + 'by = ["sex"]\n[cohorts.a]\nfile = "data/new.csv"\n'
    saved = TOP + "by = 'sex'\n[cohorts.a]\nfile = 'data\\new.csv'\n"
    assert load(saved.replace("\n", "\r\n"), "utf-8-sig") == load(clean)
    with pytest.raises(InputError, match="not UTF-8"):
        load(clean, "utf-16")


def test_a_cohort_given_by_mistake_is_not_quoted(load):
    with pytest.raises(InputError, match="not valid TOML") as raised:
        load("1234567,male,54\n")
    assert "1234567" not in str(raised.value)


def test_any_names_become_distinct_safe_folders():
    names = ["Complete cases", "../up", "a/b", "A/B", "<=45", ">45", "NUL", "figures", "", "日本"]
    names += ["x" * 300, "x" * 301, "index.html"]
    folders = folder_names(names)
    assert folders["Complete cases"] == "complete-cases"
    assert len(set(folders.values())) == len(names)
    for folder in folders.values():
        assert set(folder) <= set("abcdefghijklmnopqrstuvwxyz0123456789-")
        assert 0 < len(folder) <= 50
        assert folder not in ("nul", "figures")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_misspelt_column_is_named_before_any_work(study, cohort, command, tmp_path, suffix):
    path = study(end='[analyses.by_site]\nby = "sight"')
    write = {"csv": cohort.to_csv, "parquet": cohort.to_parquet, "xlsx": cohort.to_excel}[suffix]
    write(tmp_path / f"cohort.{suffix}", index=False)
    path.write_text(path.read_text().replace("cohort.csv", f"cohort.{suffix}"))
    done = command("run", path)
    assert done.status == 2
    assert "[analyses.by_site] on mine: The table has no column 'sight'." in done.err
    assert "Did you mean 'site'?" in done.err
    assert not (tmp_path / "study-work").exists()


def test_a_raw_cohort_has_the_columns_that_derive_gives(load):
    assert load(TOP + 'by = ["country", "sex:age_group"]\n' + RAW).jobs
    assert load('model = "qdiabetes_b"\nassume = { fasting_glucose = 5 }\n' + RAW).jobs
    with pytest.raises(InputError, match=r"'etnic_group'\. Did you mean 'ethnic_group'"):
        load(TOP + 'by = "etnic_group"\n' + RAW)
