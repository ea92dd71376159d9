"""The small checks that keywords, study files and stored files share."""

from pathlib import Path

import numpy as np
import pytest
from pydantic import BaseModel

from qvalidate.checks import as_list, check_format_version, parse
from qvalidate.errors import InputError


@pytest.mark.parametrize("one", ["age", "", 0, Path("a.csv"), {"a": 1}])
def test_one_value_becomes_a_list_of_one(one):
    assert as_list(one) == [one]


def test_several_values_become_a_list_and_none_an_empty_one():
    assert as_list((1, 2)) == as_list(np.array([1, 2])) == as_list(iter([1, 2])) == [1, 2]
    assert as_list(None) == []


@pytest.mark.parametrize("version", [3, 0, 1.5, None, "two", [1]])
def test_only_a_known_format_is_read(version):
    for known in (1, 2, "2"):
        check_format_version("old.json", known, 2)
    with pytest.raises(InputError, match=r"new\.json has format_version .* reads up to 2"):
        check_format_version("new.json", version, 2)


def test_each_complaint_is_a_sentence_that_quotes_no_more_than_one_value():
    class Term(BaseModel):
        power: int

    class Formula(BaseModel, extra="forbid"):
        title: str
        terms: list[Term]

    with pytest.raises(InputError) as caught:
        parse(Formula, {"title": [9001], "terms": [{"power": 1}, {"power": "x"}], "titel": ""})
    title, power, unknown = caught.value.problems
    assert title == "title: Input should be a valid string."
    assert power.startswith("terms.1.power: ") and power.endswith("; got 'x'.")
    assert unknown == "There is no option 'titel'. Did you mean 'title'?"
