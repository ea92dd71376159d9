"""Applying a recalibration to new people."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import qvalidate as qv
from tests.known_risks import draw, validate

FRAME = draw(2000, 1).assign(site=lambda f: 1 + f.index % 2, p=lambda f: f.p / (1 + f.index % 2))
NEW = pd.DataFrame({"p": [0.1, 0.1, 0.2], "site": ["01", "02", "02"]})


@pytest.fixture(scope="module")
def result():
    return validate(FRAME, recalibrate="intercept", recalibrate_by="site")


def by_hand(result, groups):
    intercept = result.recalibration.set_index("group").intercept[groups].to_numpy()
    return approx(list(1 - (1 - NEW.p) ** np.exp(intercept)))


def test_unseen_labels_are_refused_until_corrected_or_confirmed(result, caplog):
    with pytest.raises(qv.InputError, match=r"'01' \(1 row\), '02' \(2 rows\).*fitted on '1', '2'"):
        qv.recalibrate(NEW, "p", result)
    corrected = qv.recalibrate(NEW, "p", result, recode="site:01=1,02=2")
    assert corrected.tolist() == by_hand(result, ["1", "2", "2"])
    assert corrected.attrs["overall_line"] == 0
    confirmed = qv.recalibrate(NEW, "p", result, allow_new_groups=True)
    assert confirmed.tolist() == by_hand(result, ["overall"] * 3)
    assert "3 of 3 people with a risk took the overall line" in caplog.text


def test_gaps_small_groups_and_new_combinations_take_the_overall_line_and_are_counted():
    frame = FRAME.assign(g=FRAME.g.mask(FRAME.index == 0, "rare"))
    result = validate(frame, recalibrate="intercept", recalibrate_by="site:g")
    new = pd.DataFrame({"p": 0.1, "site": [1, 2, None, 1], "g": ["rare", "rare", "a", "a"]})
    updated = qv.recalibrate(new, "p", result)
    assert updated.attrs["overall_line"] == 3
    assert updated[0] == updated[1] == updated[2] != updated[3]
    with pytest.raises(qv.InputError, match="Column 'g' holds '1'"):
        qv.recalibrate(new.assign(g=1), "p", result)


def test_the_commands_hints_work_as_printed(result, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("qvalidate.report.page.write_report", lambda *_, **__: None)
    result.save("report", min_count=0)
    table = NEW.assign(p=100 * NEW.p, id=7).rename(columns={"site": "centre"})
    table.to_csv("new.csv", index=False)
    arguments = ["recalibrate", "new.csv", "--result", "report", "--risk", "p", "--out", "out.csv"]
    problems = command(*arguments).err
    assert all(hint in problems for hint in ("--unit p=percent", "--map id=", "--map NAME=COLUMN"))
    arguments += ["--unit", "p=percent", "--map", "id=", "--map", "site=centre"]
    assert "--allow-new-groups" in command(*arguments).err
    done = command(*arguments, "--recode", "site:01=1", "--allow-new-groups")
    assert "2 of 3 people with a risk took the overall line." in done.out
    written = pd.read_csv("out.csv").p_recalibrated
    assert written.tolist() == by_hand(result, ["1", "overall", "overall"])
    arguments += ["--allow-new-groups", "--where", "p > 15"]
    assert "1 of 1 people" in command(*arguments, "--out", "some.csv").out
    assert pd.read_csv("some.csv").p_recalibrated.fillna(0).tolist() == [0, 0, written[2]]


def test_where_keeps_peoples_own_index(result):
    new = NEW.set_axis(["c", "b", "a"]).assign(site=[1, 9, 2])
    updated = qv.recalibrate(new, "p", result, where="site != 9")
    assert updated.equals(qv.recalibrate(new.drop("b"), "p", result).reindex(new.index))


def test_a_group_too_small_to_list_is_not_said_to_be_new():
    frame = FRAME.assign(g=FRAME.g.mask(FRAME.index < 3, "rare"))
    saved = qv.results.protect(validate(frame, recalibrate="intercept", recalibrate_by="g"), 5)
    with pytest.raises(qv.InputError, match="or saw in too few people to list"):
        qv.recalibrate(frame, "p", saved)
    assert qv.recalibrate(frame, "p", saved, allow_new_groups=True).attrs["overall_line"] == 3
