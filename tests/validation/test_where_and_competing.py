import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import qvalidate as qv
from qvalidate.cohort.competing import with_competing
from qvalidate.cohort.where import matching
from tests.known_risks import draw, validate

TABLE = pd.DataFrame(
    {
        "id": [9001, 9002, 9003, 9004],
        "Age at entry": [40, 50, np.nan, 70],
        "site": ["North", "south", None, "a, b = c"],
        "born in": ["UK", "UK", "FR", "FR"],
        "ok": [True, False, True, False],
    }
)


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("age_at_entry >= 50", [1, 3]),
        ("Age at entry<50", [0]),
        ("age.at.entry != 50", [0, 2, 3]),
        ("age_at_entry != NA", [0, 1, 3]),
        ("age_at_entry in 40, 70", [0, 3]),
        ("site == 'north'", [0]),
        ("site = NA", [2]),
        ("site in (South, 'a, b = c')", [1, 3]),
        ("born in = FR", [2, 3]),
        ("born in in UK", [0, 1]),
        ("ok = 1", [0, 2]),
        ("ok = FALSE", [1, 3]),
    ],
)
def test_conditions(condition, kept):
    assert np.flatnonzero(matching(TABLE, condition)[condition]).tolist() == kept


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("age", "takes COLUMN OP VALUE"),
        ("sit = North", "Did you mean 'site'"),
        ("site != Nroth", "'North' .1 row"),
        ("site > 3", "must hold numbers"),
        ("age_at_entry > 40 and ok = 1", "one number only"),
        ("age_at_entry > len('a')", "one number only"),
        ("id != 9002", "identifies people"),
    ],
)
def test_bad_conditions(condition, message):
    with pytest.raises(qv.InputError, match=message) as refused:
        matching(TABLE, condition)
    assert "900" not in str(refused.value)


def test_each_condition_is_a_step_of_the_flow_and_rows_keep_their_numbers():
    frame = draw(1500, 1)
    result = validate(frame, where=["x > -1", "g in a, b"], by="g")
    kept = frame[(frame.x > -1) & (frame.g != "c")]
    assert_frame_equal(result.metrics, validate(kept, by="g").metrics)
    assert result.flow.matching.tolist() == [0, (frame.x <= -1).sum(), (frame.g == "c").sum()]
    assert result.flow.remaining.tolist() == [1500, (frame.x > -1).sum(), len(kept)]
    frame.loc[kept.index[-1], "t"] = -1
    with pytest.raises(qv.InputError, match=f"row {kept.index[-1] + 1:,}"):
        validate(frame, where=["x > -1", "g in a, b"])


def test_score_keeps_the_rows_that_it_does_not_score(command, tmp_path):
    cohort = qv.simulate.cohort(200, missing=False)
    cohort.to_csv(tmp_path / "c.csv", index=False)
    arguments = ["--model", "qrisk3", "--where", "sex = male", "--out", tmp_path / "s.csv"]
    assert command("score", tmp_path / "c.csv", *arguments).status == 0
    scored, men = pd.read_csv(tmp_path / "s.csv"), (cohort.sex == "male").to_numpy()
    expected = qv.score(cohort, "qrisk3").where(men)
    np.testing.assert_allclose(scored.qrisk3, expected)
    assert set(scored.qrisk3_note[~men]) == {"no score: not meeting --where"}
    assert qv.score(cohort, "qrisk3", where="sex = male").equals(expected)


def test_the_earlier_event_counts_and_at_a_tie_the_outcome():
    nan = np.nan
    cases = [  # time, event, flag, its time -> time, event
        (2, 1, 1, 5, 2, 1),
        (2, 1, 1, 2, 2, 1),
        (4, 1, 1, 3, 3, 2),
        (3, 0, 1, 3, 3, 2),
        (8, 0, 1, 3, 3, 2),
        (2, 0, 1, 5, 2, 0),
        (6, 0, 0, nan, 6, 0),
        (nan, 0, 0, 7, 7, 0),
        (nan, 0, 1, 7, 7, 2),
        (6, 0, nan, nan, 6, nan),
        (6, 1, nan, nan, 6, 1),
    ]
    columns = np.array(cases, float).T
    assert_array_equal(with_competing(*columns[:4]), columns[4:])


def test_a_separate_flag_gives_the_coded_column_s_result():
    frame = draw(1500, 2)
    later_death = (frame.e == 1) & (frame.x > 0)
    split = frame.assign(
        e=frame.e == 1,
        death=(frame.e == 2) | later_death,
        death_days=(frame.t + later_death) * 365.25,
    )
    expected = validate(frame).metrics
    assert_frame_equal(validate(split, competing="death").metrics, expected)
    options = {"competing": "death", "competing_time": "death_days"}
    assert_frame_equal(validate(split, **options, unit="death_days=days").metrics, expected)
    with pytest.raises(qv.InputError, match="'end' needs one too"):
        validate(split.assign(end=1.0), competing="death", competing_time="end", unit="t=months")
