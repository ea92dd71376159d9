"""Do the codes of an event or a flag mean what qvalidate takes them to?"""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from qvalidate.cohort.columns import Column, header_words
from qvalidate.cohort.labels import Labels
from qvalidate.cohort.screening.evidence import ENOUGH
from qvalidate.errors import Refusal, hint

CODES = {"flag": (0, 1), "event": (0, 1, 2)}
MEANINGS = {
    "flag": "0 (no) or 1 (yes)",
    "event": "0 (censored), 1 (the outcome) or 2 (a competing event)",
}
_NO_EVENT_WORDS = {"censored", "censor", "censoring", "cnsr", "alive", "survived", "survivor"}
# A header such as `dead_or_alive` or `event_or_censor` names both sides, and so neither.
_EVENT_WORDS = {"dead", "death", "died", "event", "not", "or"}


def recode_ways(labels: Labels, column: Column) -> dict[str, str]:
    """How to say what each of a column's values means."""
    case = f"Put {MEANINGS[column.kind]} for each CODE, or nothing for missing"
    return {case: labels.recode_hint(column.name, "CODE")}


def _check_blanks(codes: np.ndarray, column: Column, who: str) -> None:
    blanks = np.count_nonzero(np.isnan(codes))
    if ENOUGH <= blanks < len(codes) and np.count_nonzero(codes == 0) < blanks / 100:
        raise Refusal(
            f"{who} is blank in {blanks:,} rows and 0 in {np.count_nonzero(codes == 0):,}, so "
            "blanks seem to stand for 0. Taken as unknown, they would leave only cases.",
            {
                "If a blank means 0": hint("recode", f"{column.name}:NA=0"),
                "If it means unknown": hint("recode", f"{column.name}:NA="),
            },
        )


def _names_no_event(header: object) -> bool:
    words = header_words(header)
    return bool(words & _NO_EVENT_WORDS) and not words & _EVENT_WORDS


def _doubt(labels: Labels, codes: np.ndarray, header: object) -> str | None:
    """Why these codes may mean something else."""
    found = {label.casefold() for label in labels.counts()}
    if found & {"censored", "censor", "no event", "event", "outcome", "competing"}:
        return None
    if _names_no_event(header):
        return "is named as if it marked people without the event"
    are_numbers = all(re.fullmatch(r"[1-9][\d.]*", label) for label in found)
    if are_numbers and len(found) > 1 and np.count_nonzero(~np.isnan(codes)) >= ENOUGH:
        return "has no 0, as if nobody were censored"
    if np.count_nonzero(codes == 2) >= ENOUGH and not (codes == 1).any():
        return "gives nobody the outcome"
    return None


def check_codes(
    saved: pd.Series, codes: np.ndarray, column: Column, who: str, stated: Mapping[str, object]
) -> None:
    """Refuse a column whose `saved` values, read as `codes`, seem to follow another coding.

    `stated` holds the values whose meaning the user gave, in lower case, with "" for blanks.
    """
    if "" not in stated:
        _check_blanks(codes, column, who)
    if column.kind != "event" and not _names_no_event(saved.name):
        return
    labels = Labels.of(saved, f"{who} has thousands of values.")
    # Blanks that were said to be 0 are the censored people whom the codes seemed to lack.
    if stated.get("") == "0" or all(label.casefold() in stated for label in labels.counts()):
        return
    if doubt := _doubt(labels, codes, saved.name):
        as_they_are = ",".join(f"{label}={label}" for label in labels.counts())
        raise Refusal(
            f"{who} {doubt}. It holds {labels.quote()}.",
            recode_ways(labels, column)
            | {"If they are right as they are": hint("recode", f"{column.name}:{as_they_are}")},
        )
