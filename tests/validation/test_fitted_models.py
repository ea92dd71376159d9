"""Fitted models: their time scales, their labels, and the wrappers round them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import qvalidate as qv
from tests.known_risks import HORIZON, draw, metric

pytestmark = pytest.mark.needs("lifelines", "sksurv", "sklearn")

FRAME = draw(500, 1, competing=0).assign(
    smoking=lambda f: np.where(f.x > 0, "smoker", "never"), y=lambda f: f.e == 1
)
CAPITALS = FRAME.assign(smoking=FRAME.smoking.str.title())
RELABEL = {"smoking (as fitted)": {"Never": "never", "Smoker": "smoker"}}


def brier(frame, model, **options):
    """A figure that depends on each person's own risk."""
    usual = {"time": "t", "event": "e", "horizon": HORIZON, "r_check": False}
    return metric(qv.validate(frame, {"mine": model}, **usual | options), "brier").estimate


def brier_of(risk):
    return approx(qv.brier_score(FRAME.t, FRAME.e, np.asarray(risk), HORIZON).estimate)


def cox(frame, time="t", **options):
    from lifelines import CoxPHFitter

    return CoxPHFitter().fit(frame, time, "e", **{"formula": "x"} | options)


def lifelines_risk(model, time=HORIZON, frame=FRAME):
    return 1 - model.predict_survival_function(frame, times=[time])[frame.index].iloc[0]


def outcome(time=FRAME.t):
    from sksurv.util import Surv

    return Surv.from_arrays(FRAME.y, time)


@pytest.mark.parametrize("library", ["lifelines", "sksurv"])
@pytest.mark.parametrize(("unit", "per_year"), [("months", 12), ("days", 365.25)])
@pytest.mark.parametrize("cohort_too", [True, False], ids=["cohort alike", "cohort in years"])
def test_another_time_scale_is_refused_until_it_is_stated(library, unit, per_year, cohort_too):
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    scaled = FRAME.assign(t=FRAME.t * per_year)
    if library == "lifelines":
        model, risk = cox(scaled), lifelines_risk(cox(FRAME))
    else:
        model = CoxPHSurvivalAnalysis().fit(FRAME[["x"]], outcome(scaled.t))
        risk = [1 - f(HORIZON * per_year) for f in model.predict_survival_function(FRAME[["x"]])]
    frame, units = (scaled, {"t": unit}) if cohort_too else (FRAME, {})
    with pytest.raises(qv.InputError, match=r"unit=\{'mine': 'months'\}"):
        brier(frame, model, unit=units)
    assert brier(frame, model, unit=units | {"mine": unit}) == brier_of(risk)


def test_a_model_of_three_years_in_months_does_not_pass_for_36_years():
    short = FRAME.assign(t=12 * FRAME.t.clip(upper=3), e=FRAME.e * (FRAME.t <= 3))
    with pytest.raises(qv.InputError, match="read as months"):
        brier(FRAME, cox(short))
    with pytest.raises(qv.InputError, match="past the model's last time, 36 months"):
        brier(FRAME, cox(short), unit={"mine": "months"})


def test_the_name_of_a_models_time_column_is_evidence_that_can_be_overruled():
    model = cox(FRAME.assign(TimeMonths=FRAME.t), "TimeMonths")
    with pytest.raises(qv.InputError, match="'TimeMonths'"):
        brier(FRAME, model)
    assert brier(FRAME, model, unit={"mine": "years"}) == brier_of(lifelines_risk(model))


def test_sound_models_in_years_are_not_refused():
    onset = np.random.default_rng(2).exponential(25 * np.exp(-0.8 * FRAME.x))
    forty_years = cox(FRAME.assign(t=np.minimum(onset, 40), e=onset <= 40))
    far_too_low = cox(FRAME.assign(e=FRAME.e * (FRAME.index % 6 == 0)))
    in_days = FRAME.assign(t=FRAME.t * 365.25)
    for model in (forty_years, far_too_low):
        expected = brier_of(lifelines_risk(model))
        assert brier(FRAME, model) == expected
        assert brier(in_days, model, unit={"t": "days"}) == expected


def test_aalens_additive_model_is_read_at_the_horizon():
    from lifelines import AalenAdditiveFitter

    model = AalenAdditiveFitter().fit(FRAME, "t", "e", formula="smoking")
    risk = 1 - model.predict_survival_function(FRAME).loc[:HORIZON].iloc[-1]
    assert brier(FRAME, model) == brier_of(risk)


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "smoking"},
        {"formula": "C(smoking)"},
        {"strata": "smoking"},
        {"strata": ["w", "smoking"]},
    ],
    ids=str,
)
def test_labels_that_lifelines_never_saw(options):
    model = cox(FRAME, **options)
    with pytest.raises(qv.InputError, match=r"'Never' .*, 'Smoker' .*fitted on .*'never'"):
        brier(CAPITALS, model)
    assert brier(CAPITALS, model, recode=RELABEL) == brier_of(lifelines_risk(model))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("formula", ["C(w)", "C(w // 2)"])
def test_codes_that_a_formula_never_saw(formula):
    model = cox(FRAME, formula=formula)
    assert brier(FRAME, model) == brier_of(lifelines_risk(model))
    with pytest.raises(qv.InputError, match=r"never saw|not seen"):
        brier(FRAME.assign(w=FRAME.w + 1), model)


@pytest.mark.filterwarnings("ignore")
def test_a_new_label_can_be_confirmed_to_a_formula():
    model, frame = cox(FRAME, formula="x + g"), FRAME.replace({"g": {"c": "new"}})
    found = brier(frame, model, recode={"g (as fitted)": {"new": "new"}})
    assert found == brier_of(lifelines_risk(model, frame=frame))


def classifier(kind):
    from sklearn import ensemble, preprocessing
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline

    def pipeline(*steps):
        columns = (make_pipeline(*steps), ["smoking"]), ("passthrough", ["x"])
        return make_pipeline(make_column_transformer(*columns), LogisticRegression())

    one_hot = preprocessing.OneHotEncoder(handle_unknown="ignore")
    ordinal = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return {
        "one-hot": pipeline(one_hot),
        "ordinal": pipeline(ordinal),
        "after an imputer": pipeline(SimpleImputer(strategy="most_frequent"), one_hot),
        "search": GridSearchCV(pipeline(one_hot), {"logisticregression__C": [1]}, cv=2),
        "calibrated": CalibratedClassifierCV(pipeline(one_hot), cv=2),
        "voting": ensemble.VotingClassifier([("one", pipeline(one_hot))], voting="soft"),
        "boosting": ensemble.HistGradientBoostingClassifier(max_iter=3, categorical_features=[1]),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["one-hot", "ordinal", "after an imputer", "search", "calibrated", "voting", "boosting"]
)
def test_labels_that_an_encoder_never_saw(kind):
    columns = ["x", "smoking"]
    model = classifier(kind).fit(FRAME[columns], FRAME.y)
    with pytest.raises(qv.InputError, match=r"Column 'smoking' holds 'Never' .*, 'Smoker'"):
        brier(CAPITALS, model)
    expected = brier_of(model.predict_proba(FRAME[columns])[:, 1])
    assert brier(CAPITALS, model, recode=RELABEL) == expected
    as_they_are = {"smoking (as fitted)": {"Never": "Never", "Smoker": "Smoker"}}
    expected = brier_of(model.predict_proba(CAPITALS[columns])[:, 1])
    assert brier(CAPITALS, model, recode=as_they_are) == expected


@pytest.mark.needs("lightgbm", "xgboost")
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_boosted_trees_get_their_own_categories_and_names(library):
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    frame = FRAME.rename(columns={"x": "blood pressure"})
    inputs = frame[["blood pressure"]].assign(
        smoking=pd.Categorical(frame.smoking, ["smoker", "never"]),
        w=pd.Categorical(frame.w, [3, 1, 2]),
    )
    model = {
        "lightgbm": LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
        "xgboost": XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1),
    }[library].fit(inputs, frame.y)
    assert brier(frame, model) == brier_of(model.predict_proba(inputs)[:, 1])
    with pytest.raises(qv.InputError, match=r"'Never' .*, 'Smoker'"):
        brier(frame.assign(smoking=CAPITALS.smoking), model)
    with pytest.raises(qv.InputError, match=r"one column each of 'blood.pressure'"):
        brier(FRAME, model)


@pytest.mark.parametrize("search_outside", [True, False])
def test_a_search_and_a_pipeline_round_a_cox_model(search_outside):
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.preprocessing import OneHotEncoder

    inputs = FRAME[["x"]].assign(smoking=pd.Categorical(FRAME.smoking, ["smoker", "never"]))
    plain = make_pipeline(OneHotEncoder(), CoxPHSurvivalAnalysis(alpha=2))
    if search_outside:
        model = GridSearchCV(plain, {"coxphsurvivalanalysis__alpha": [2]}, cv=2)
    else:
        search = GridSearchCV(CoxPHSurvivalAnalysis(), {"alpha": [2]}, cv=2)
        model = make_pipeline(OneHotEncoder(), search)
    model.fit(inputs, outcome())
    curves = plain.fit(inputs, outcome()).predict_survival_function(inputs)
    assert brier(FRAME, model) == brier_of([1 - curve(HORIZON) for curve in curves])
    with pytest.raises(qv.InputError, match=r"'Never' .*, 'Smoker'"):
        brier(CAPITALS, model)


def test_coxnet_needs_its_baseline():
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    inputs = FRAME[["x", "w"]]
    with pytest.raises(qv.InputError, match="Fit it again with fit_baseline_model=True"):
        brier(FRAME, CoxnetSurvivalAnalysis(alphas=[0.01]).fit(inputs, outcome()))
    model = CoxnetSurvivalAnalysis(alphas=[0.01], fit_baseline_model=True).fit(inputs, outcome())
    risk = [1 - curve(HORIZON) for curve in model.predict_survival_function(inputs)]
    assert brier(FRAME, model) == brier_of(risk)


def test_a_models_own_failure_is_an_input_error():
    with pytest.raises(qv.InputError, match="mine cannot predict from this table"):
        brier(FRAME.assign(x=FRAME.smoking), cox(FRAME))


def test_a_survival_model_needs_times():
    with pytest.raises(qv.InputError, match="needs its follow-up time"):
        brier(FRAME, cox(FRAME), time=None)


@pytest.mark.parametrize(("formula", "dtype"), [("C(high)", bool), ("high", "category")])
def test_true_and_false_reach_a_formula_as_the_labels_that_it_saw(formula, dtype):
    frame = FRAME.assign(high=FRAME.x > 0)
    model = cox(frame.astype({"high": dtype}), formula=formula)
    assert brier(frame, model) == brier_of(
        lifelines_risk(model, frame=frame.astype({"high": dtype}))
    )
