"""Likely mistakes are refused with ways out that work as printed, and sound data never are."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import qvalidate as qv
from tests.known_risks import draw, metric, rows, validate

SOUND = draw(3000, 1, competing=0).assign(
    age=lambda f: np.random.default_rng(0).uniform(40, 70, 3000)
)
SOUND["t"] *= 1.1


def answer(frame, **options):
    result = validate(frame, **options)
    return [metric(result, name).estimate for name in ("observed_risk", "oe_ratio", "auc")] + [
        metric(result, "auc").se
    ]


def refusal(frame, **options):
    with pytest.raises(qv.InputError) as refused:
        validate(frame, **options)
    return str(refused.value)


def printed(message):
    """The options that end the message's lines, split as a shell would."""
    return [" ".join(shlex.split(way)) for way in re.findall(r": (--[a-z]+ .*)$", message, re.M)]


def keyword(option):
    name, value = option.removeprefix("--").split(" ", 1)
    return {name: value}


@pytest.fixture(scope="module")
def right():
    return answer(SOUND)


def mistake(columns, evidence, shown, confirm, correct=None, **options):
    return pytest.param(columns, options, evidence, shown, correct or shown, confirm, id=evidence)


t, e, p = SOUND.t, SOUND.e, SOUND.p
MISTAKES = [
    mistake(
        {"e": e + 1},
        "has no 0",
        "--recode e:1=CODE,2=CODE",
        "--recode e:1=1,2=2",
        "--recode e:1=0,2=1",
    ),
    mistake(
        {"e": e * 2},
        "nobody the outcome",
        "--recode e:0=CODE,2=CODE",
        "--recode e:0=0,2=2",
        "--recode e:0=0,2=1",
    ),
    mistake(
        {"is.Censored": 1 - e},
        "named as if it marked",
        "--recode is.Censored:0=CODE,1=CODE",
        "--recode is.Censored:0=0,1=1",
        "--recode is.Censored:0=1,1=0",
        event="is.Censored",
    ),
    mistake(
        {"e": 1 - e},
        "mark censoring",
        "--recode e:0=CODE,1=CODE",
        "--recode e:0=0,1=1",
        "--recode e:0=1,1=0",
    ),
    mistake({"e": e.where(e == 1)}, "blanks seem to stand", "--recode e:NA=0", "--recode e:NA="),
    mistake({"p": 1 - p}, "wrong way round", "--unit p=survival", "--unit p=risk"),
    mistake({"p": p * 100}, "not a probability", "--unit p=percent", None),
    mistake(
        {"Time Months": t * 12},
        "named as if in months",
        "--unit Time Months=months",
        "--unit Time Months=years",
        time="Time Months",
    ),
    mistake({"t": t * 12}, "not in years", "--unit t=months", "--unit t=years"),
    mistake({"t": t * 365.25}, "runs from", "--unit t=days", None),
    mistake({"t": t.clip(upper=6) * 12}, "would be over 115", "--unit t=months", "--unit t=years"),
    mistake(
        {"t": t.clip(upper=5) * 12, "e": e * (t < 5), "age": np.nan},
        "if it holds months",
        "--unit t=months",
        "--unit t=years",
    ),
    mistake({"t": t + SOUND.age}, "at least 'age'", "--origin age", None),
    mistake({"t": t + 1990, "start": 1990}, "from 1990", "--origin COLUMN", None, "--origin start"),
]


@pytest.mark.parametrize(
    ("columns", "options", "evidence", "shown", "correct", "confirm"), MISTAKES
)
def test_a_mistake_is_refused_until_corrected_or_confirmed(
    right, columns, options, evidence, shown, correct, confirm
):
    frame = SOUND.assign(**columns)
    message = refusal(frame, **options)
    assert evidence in message
    assert shown in printed(message)
    assert answer(frame, **options, **keyword(correct)) == approx(right, abs=1e-9)
    if confirm:
        assert confirm in printed(message)
        assert answer(frame, **options, **keyword(confirm)) != approx(right, nan_ok=True)


def test_half_a_recoding_or_a_backward_one_settles_nothing():
    frame = SOUND.assign(e=e + 1)
    assert "has no 0" in refusal(frame, recode="e:2=1")
    assert "mark censoring" in refusal(frame, recode="e:1=1,2=0")
    assert "wrong way round" in refusal(frame.query("t < 8"), recode="e:1=1,2=0")


def test_survival_in_percent_is_reached_by_two_hints(right):
    frame = SOUND.assign(p=100 - 100 * p)
    assert "--unit p=percent-survival" in printed(refusal(frame, unit="p=percent"))
    assert answer(frame, unit="p=percent-survival") == approx(right)


def test_survival_from_a_model_that_barely_discriminates():
    assert "wrong way round" in refusal(SOUND.assign(p=0.8))


def test_percent_that_never_passes_one():
    rng = np.random.default_rng(2)
    percent = rng.uniform(0.05, 0.9, 20_000)
    frame = pd.DataFrame({"p": percent, "e": rng.random(20_000) < percent / 100})
    assert "--unit p=percent" in printed(refusal(frame, time=None))
    assert answer(frame, time=None, unit="p=percent")[1] == approx(1, abs=0.2)
    assert "named as if in percent" in refusal(SOUND.assign(risk_pct=p), risk="risk_pct")


def test_a_linear_predictor_is_called_no_probability():
    message = refusal(SOUND.assign(p=SOUND.x))
    assert "not a probability" in message
    assert printed(message) == []


def test_durations_know_their_unit(right):
    frame = SOUND.assign(t=pd.to_timedelta(t * 365.25, unit="D"))
    assert answer(frame) == answer(frame, unit="t=days") == approx(right)
    start = pd.Timestamp("2008-02-29")
    assert answer(frame.assign(t=frame.t + start, start=start), origin="start") == approx(right)


def test_times_blank_by_outcome():
    followed = draw(3000, 3, censoring=0, competing=0)
    blank = followed.assign(t=followed.t.where(followed.e == 1))
    assert "--recode t:NA=TIME" in printed(refusal(blank))
    assert answer(blank, recode="t:NA=8") == approx(answer(followed))

    undated = SOUND.assign(t=t.mask((e == 1) & (SOUND.index % 20 == 0)))
    assert "people with the outcome" in refusal(undated)
    assert validate(undated, recode="t:NA=").flow.excluded.sum() == undated.t.isna().sum()


def test_prevalent_cases_are_left_out_by_where(right):
    frame = pd.concat([SOUND, draw(150, 4).assign(t=0.0, e=1, age=50)], ignore_index=True)
    ways = printed(refusal(frame))
    assert ways == ["--where t > 0", "--recode t:0=0"]
    assert answer(frame, where="t > 0") == approx(right)
    assert answer(frame, recode="t:0=0")[0] > right[0]
    assert "Left out 150: not meeting t > 0" in validate(frame, where="t > 0").summary()


@pytest.mark.parametrize("longer", [0, 8])
def test_follow_up_cut_at_the_horizon_in_whole_days(longer):
    frame = draw(3000, 5).assign(t=lambda f: np.ceil(f.t * 2 * 365.25))
    cut = frame.assign(t=frame.t.clip(upper=3652), e=frame.e.where(frame.t <= 3652, 0))
    cut.loc[cut.index[cut.t == 3652][:longer], "t"] = 3660
    options = {"unit": "t=days", "horizon": 10}
    assert answer(cut, **options) == approx(answer(frame, **options))
    [adjusted] = validate(cut, **options).adjustments.n
    assert adjusted >= (cut.t == 3652).sum() - (cut.e[cut.t == 3652] > 0).sum()


def test_people_who_happen_to_leave_just_before_the_horizon_stay_censored():
    frame = SOUND.copy()
    frame.loc[frame.index[(t > 6)][:6], ["t", "e"]] = 4.999, 0
    assert validate(frame).adjustments.empty
    assert answer(frame)[2] == approx(qv.auc(frame.t, frame.e, frame.p, 5).estimate, abs=1e-13)


@pytest.mark.parametrize(
    ("value", "options"),
    [
        (5.6, {"unit": "p=percent"}),
        ("5.6%", {}),
        ("5.6%", {"unit": "p=percent"}),
        (0.944, {"unit": "p=survival"}),
        (np.float32(0.944), {"unit": "p=survival"}),
        (0.056, {}),
    ],
)
def test_a_risk_that_equals_the_threshold_is_flagged(value, options):
    result = validate(SOUND.assign(p=value), threshold=0.056, **options)
    assert metric(result, "flagged").estimate == approx(1)
    assert rows(result.decision_curves, threshold=0.056).flagged_n.item() == len(SOUND)


PEOPLE = SOUND.head(600)
COPIES = {
    "participant_id": pd.concat([PEOPLE.assign(participant_id=PEOPLE.index + 7_000_000)] * 3),
    "beside a row number": PEOPLE.assign(id=PEOPLE.index, PatID=7_000_000 + PEOPLE.index // 2),
    "mice": pd.concat([PEOPLE.assign(p=PEOPLE.p * (1 - k / 50)) for k in range(5)]),
    "fresh identifiers": pd.concat([PEOPLE] * 2).assign(id=range(1200)),
    "a batch appended twice": pd.concat([PEOPLE, PEOPLE.head(60)]),
}


@pytest.mark.parametrize("kind", COPIES)
def test_the_same_person_more_than_once(kind):
    message = refusal(COPIES[kind])
    assert "--map id=" in printed(message)
    assert not re.search(r"700\d{4}", message)
    assert metric(validate(COPIES[kind], map="id="), "auc").n == len(COPIES[kind])


def test_where_comes_before_the_question_of_copies():
    frame = pd.concat([PEOPLE.assign(id=PEOPLE.index, etype=k) for k in (1, 2)])
    assert answer(frame, where="etype = 2") == answer(PEOPLE)


def _sound(kind, seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([60, 400, 3000]))
    frame = draw(n, seed).assign(age=rng.uniform(30, 70, n), sex=rng.choice(["m", "f"], n))
    coarse = frame.assign(t=np.floor(frame.t), p=frame.p.round(1), age=frame.age // 10 * 10)
    return {
        "useless model": frame.assign(p=rng.permutation(frame.p)),
        "far too high": frame.assign(p=(frame.p * 3).clip(upper=1)),
        "far too low": frame.assign(p=frame.p / 10),
        "forty years": frame.assign(t=frame.t * 5, p=1 - (1 - frame.p) ** 0.2),
        "coarse": coarse,
        "gaps at random": frame.mask(rng.random(frame.shape) < 0.05),
        "studies and households": frame.assign(
            study_id=rng.integers(4, size=n), household_id=frame.index // 2, pid=frame.index % 3
        ),
        "numbered within sites": frame.assign(subject=frame.index % (n // 4)),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        "useless model",
        "far too high",
        "far too low",
        "forty years",
        "coarse",
        "gaps at random",
        "studies and households",
        "numbered within sites",
    ],
)
@pytest.mark.slow
def test_sound_cohorts_run(kind):
    for seed in range(8):
        frame = _sound(kind, seed)
        assert metric(validate(frame), "auc").n == len(frame.dropna(subset=["t", "e", "p"]))


def test_the_summary_counts_how_follow_up_ended():
    frame = draw(2000, 6)
    early = frame.e[frame.t < 5].value_counts()
    assert (
        f"outcomes {early[1]}, competing events {early[2]}, censored {early[0]}"
        in validate(frame, min_count=0).summary()
    )


def test_hints_list_codes_and_guess_no_meaning():
    message = refusal(SOUND.assign(e=np.resize([1, 2, 2, 3], len(SOUND))))
    assert "'1' (750 rows), '2' (1,500 rows), '3' (750 rows)" in message
    cohort = qv.simulate.cohort(300).assign(sex=np.resize([0, 1, 1], 300))
    with pytest.raises(qv.InputError, match=r"'0' .100 rows., '1' .200 rows") as refused:
        qv.score(cohort, "qrisk3")
    assert printed(str(refused.value)) == ["--recode sex:0=LEVEL,1=LEVEL"]


def test_a_predictor_that_is_one_or_blank():
    cohort = qv.simulate.cohort(1000, missing=False)
    blank = cohort.assign(migraine=cohort.migraine.astype(float).replace(0, np.nan))
    with pytest.raises(qv.InputError, match="--recode migraine:NA=0"):
        qv.validate(blank, "qrisk3")
    assert qv.score(blank, "qrisk3", recode="migraine:NA=0").equals(qv.score(cohort, "qrisk3"))


def test_an_equation_with_its_event_the_wrong_way_round():
    cohort = (
        qv.simulate.cohort(4000).query("cvd_event < 2").assign(cvd_event=lambda f: 1 - f.cvd_event)
    )
    with pytest.raises(qv.InputError, match="cvd_event:0=CODE,1=CODE"):
        qv.validate(cohort, "qrisk3")


def test_a_forgotten_time(right):
    frame = SOUND.rename(columns={"t": "cvd_time", "e": "cvd_event"})
    assert printed(refusal(frame, time=None, event="cvd_event")) == ["--time cvd_time", "--time "]
    assert answer(frame, time="cvd_time", event="cvd_event") == right
    assert answer(frame, time="", event="cvd_event")[0] == approx(e.mean())


def test_an_origin_in_another_unit(right):
    frame = SOUND.assign(t=(t + SOUND.age) * 365.25)
    assert "--origin age" in printed(refusal(frame, unit="t=days"))
    assert "--unit age=years" in printed(refusal(frame, unit="t=days", origin="age"))
    assert answer(frame, unit=["t=days", "age=years"], origin="age") == approx(right)
    assert answer(frame, unit="t=days", origin="")[0] == 0
    assert "comes before --origin" in refusal(SOUND, origin="age")


DAYS = pd.DataFrame({"t": [10, 30, 40, 40], "e": [1, 1, 0, 0], "p": 0.5}).loc[[0, 1, 2, 3] * 10]


def test_a_horizon_in_days():
    message = refusal(DAYS, unit="t=days", horizon=0.082)
    assert printed(message) == ["--horizon 30 days", "--horizon 10 days"]
    assert answer(DAYS, unit="t=days", horizon="30 days")[0] == approx(0.5)
    assert answer(DAYS, unit="t=days", horizon="29 days")[0] == approx(0.25)
    assert "if it holds days" in refusal(DAYS, horizon="30 days")


@pytest.mark.r
@pytest.mark.parametrize(("unit", "horizon"), [("days", 30 / 365.25), ("months", 10 / 12)])
def test_r_counts_the_events_at_the_horizon(unit, horizon):
    result = validate(DAYS, unit={"t": unit}, horizon=horizon, r_check=True)
    assert result.run["r_check"]["status"] == "agrees"


def test_codes_for_missing_are_named_in_the_file_s_own_unit():
    frame = SOUND.assign(p=(p * 100).mask(p.index < 5, 999), t=t.mask(t.index > 2994, 99))
    ways = printed(refusal(frame, unit="p=percent"))
    assert {"--recode p:999=", "--recode t:99="} < set(ways)
    assert "--unit p=percent" not in ways


def test_risks_blank_by_outcome_and_a_competing_flag_that_marks_the_living():
    assert "blank for" in refusal(SOUND.assign(p=p.mask((e == 1) & (p.index % 2 == 0))))
    assert "named as if" in refusal(SOUND.assign(alive=t > 1), competing="alive")


def test_a_study_file_gets_hints_that_it_can_take(tmp_path):
    SOUND.assign(t=t * 365.25).to_csv(tmp_path / "c.csv", index=False)
    study = tmp_path / "s.toml"
    text = 'risk = "p"\ntime = "t"\nevent = "e"\nhorizon = 5\n[cohorts.c]\nfile = "c.csv"\n'
    study.write_text(text)
    [job] = qv.run_study(study, jobs=1).failed
    study.write_text(text + re.search('unit = ".*days"', job.error)[0])
    assert not qv.run_study(study, jobs=1).failed
