import numpy as np
import pytest

import qvalidate as qv
from tests.known_risks import draw, validate

FRAME = draw(2500, 1).assign(
    id=lambda f: f.index + 9_000_000,
    days=lambda f: f.t * 365.25,
    percent=lambda f: f.p * 100,
    gaps=lambda f: f.x.mask(f.index < 5),
    nothing=np.nan,
    leavers=lambda f: (f.t < 2) & (f.e == 0),
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 11}, "11, is past the last follow-up time, 8"),
        ({"horizon": [3, 5]}, "one horizon"),
        ({"horizon": -1}, "horizon"),
        ({"time": "days"}, "--unit days=days"),
        ({"risk": "percent"}, "percent"),
        ({"risk": "nothing"}, "Nobody is eligible.*Predicted risk missing"),
        ({"risk": None}, "Nothing to validate"),
        ({"risk": "t"}, "both the risk and the time"),
        ({"event": None}, "--time needs --event"),
        ({"event": None, "time": None}, "needs an outcome"),
        ({"threshold": 10}, "between 0 and 1"),
        ({"threshold": np.linspace(0.1, 0.9, 500)}, "at most 100"),
        ({"thresold": 0.1}, "Did you mean 'threshold'"),
        ({"imputations": 10**6}, "imputations.*200"),
        ({"by": "id"}, "identifies people"),
        ({"by": "x"}, "too many to be groups"),
        ({"by": "g", "reference": "g=z"}, "no such group"),
        ({"reference": "g=a"}, "not among --by"),
        ({"by": "x", "band": "x=2,1"}, "rising order"),
        ({"by": "gg", "weights": "ww"}, "no columns 'ww', 'gg'"),
        ({"derivation": {"agee": 40}}, "Did you mean 'age'"),
        ({"censoring_covariate": "gaps"}, "'gaps' has missing values"),
        ({"censoring_covariate": "x", "censoring_model": "strata"}, "2,500 strata"),
        ({"censoring_covariate": "leavers"}, "ends in censoring before the horizon in a stratum"),
        ({"censoring_covariate": "g", "time": None}, "binary outcome has no censoring"),
        ({"recalibrate_by": "g"}, "needs --recalibrate"),
        ({"model": 3}, "got int"),
    ],
)
def test_one_error_names_the_cause(options, message):
    with pytest.raises(qv.InputError, match=message) as caught:
        validate(FRAME, **options)
    assert "9000" not in str(caught.value).replace(",", "")


def test_an_equation_refuses_a_horizon_that_it_lacks():
    with pytest.raises(qv.InputError, match="horizon of 5"):
        qv.validate(FRAME, "qrisk3", horizon=[5, 10])
