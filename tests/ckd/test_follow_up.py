"""No model learns from what is only known after baseline."""

import datetime

import pandas as pd
import pytest

from qvalidate import InputError, ckd
from qvalidate.ckd.follow_up import is_follow_up

FOLLOW_UP = """
event_time cvd_time survival_time death_date EventTime EVENTTIME Event.Time CVDTime deathdate
TimeToEventMonths TIME_YEAR timetoevent TIMETODEATH time Time2 futime fu_days FollowUpYears
follow-up days_to_death DaysToESRD months_until_dialysis OS_MONTHS os.time survtime SurvivalMonths
censor_date censored person_years date_of_death DATEOFDEATH time_since_baseline time_on_study
duration died cause_of_death cvd_event vital_status age_at_death esrd_time kidney_failure_time tte
years_at_risk last_contact egfr_followup visit_date stime rfstime dtime fustat time_to_first_event
death_time_first days_in_study
"""
BASELINE = """
prothrombin_time ProthrombinTime PROTHROMBINTIME partial_thromboplastin_time bleeding_time
diabetes_duration DiabetesDurationYears duration_of_diabetes diabetes_years years_with_diabetes
time_since_diagnosis pack_years age_years age_at_diagnosis sleep_time screen_time time_in_range
lifetime_smoking dialysis_vintage time_on_dialysis prior_cvd_event family_history_death
smoking_status candidate methylphenidate prevent_score AgeBaseline eGFRBaseline stage
falls_last_year exercise_days times_per_week education_years cigarettes_per_day end_stage_liver
drinks_per_week times_pregnant urine_osmo years_to_baseline daytime_sbp
"""
needs_models = pytest.mark.needs("sklearn", "xgboost", "lightgbm", "shap", "lime", "skops")


@pytest.mark.parametrize(("names", "expected"), [(FOLLOW_UP, True), (BASELINE, False)])
def test_names_tell_follow_up_from_baseline(names, expected):
    found = {name: is_follow_up(pd.Series([1.5, 2], name=name)) for name in names.split()}
    assert [name for name in found if found[name] != expected] == []


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *((text, True) for text in ("2020-03-01", "1/3/2020", "01MAR2020", "March 1, 2020")),
        (pd.Timestamp("2020-03-01", tz="UTC"), True),
        (datetime.date(2020, 3, 1), True),
        *((text, False) for text in ("30-300", "120/80", "1.025", 2020, None)),
    ],
)
def test_dates_are_told_by_their_values(value, expected):
    assert is_follow_up(pd.Series([value, None, value], name="x")) is expected


def with_follow_up(table, y):
    return table.assign(
        event_time=9 - 5 * y,
        cvd_time=8 - y,
        survival_time=7 - y,
        death_date=y.map({1: "2020-03-01"}),
        prothrombin_time=table.index % 7 + 10,
    )


@needs_models
@pytest.mark.parametrize("kind", ["Detector", "Stratifier", "ProgressionModel"])
def test_estimators_leave_follow_up_out_and_say_so(kind, detection, caplog):
    quick = {"Detector": {"model": "naive_bayes"}, "Stratifier": {"trials": 1}}
    table = with_follow_up(detection[["age", "egfr"]], detection["ckd"])
    y = detection["ckd"] + (detection["age"] > 55) * (kind == "Stratifier")
    model = getattr(ckd, kind)(at_baseline="cvd_time", **quick.get(kind, {"epochs": 1}))
    used = model.fit(table, y).explain(table[:1]).values
    assert set(used) == {"age", "egfr", "prothrombin_time", "cvd_time"}
    assert list(model.left_out_) == ["event_time", "survival_time", "death_date"]
    assert "at_baseline='event_time'" in caplog.text


@needs_models
def test_a_study_says_what_it_left_out_and_takes_a_confirmation(detection):
    table = with_follow_up(detection[["age", "egfr", "ckd"]], detection["ckd"])
    quick = {"model": "naive_bayes", "smote": False, "outer_folds": 2, "inner_folds": 2, "jobs": 1}
    with pytest.raises(InputError, match="--at-baseline cvd_time"):
        ckd.detect(table, "ckd", predictor="cvd_time", **quick)
    study = ckd.detect(table, "ckd", at_baseline="CVD_Time", **quick)
    assert set(study.model.blocks()) == {"age", "egfr", "prothrombin_time", "CVD_Time"}
    assert "outcomes: event_time, survival_time, death_date." in study.summary()
