"""Tell the columns that are only known after baseline, by their names and their values."""

import re

import pandas as pd
from pandas.api.types import infer_dtype

_UNIT = r"days?|weeks?|wks?|months?|mos|mths?|years?|yrs?"
_OUTCOME = r"events?|outcomes?|endpoints?|deaths?|died|dead|deceased|mortality|mortstat|incident"
_FOLLOWING = r"fu|fup|fustat|ltfu|tte|surv|survival|survived|cens|censor\w*|pyears|pyrs|permth"
_END = r"os|pfs|dfs|rfs|efs|obs|observation|observed|study|end|exit|stop|person|elapsed"
_DIAGNOSIS = r"cvd|chd|ckd|esrd|eskd|rrt|krt|aki|mace|stroke|diabetes|dialysis|transplant|diagnosis"
_COURSE = r"progression|relapse|recurrence"
_STEM = (
    rf"{_OUTCOME}|{_FOLLOWING}|{_END}|{_DIAGNOSIS}|{_COURSE}|{_UNIT}"
    r"|time|date|failure|visit|start|entry|birth|to|of|at|until|age|cause"
)
# Times that are measurements, habits or history.
_TIMED_AT_BASELINE = (
    r"prothrombin|thrombin|thromboplastin|pt|ptt|aptt|pro|bleeding|clotting|coagulation|refill"
    r"|reaction|transit|deceleration|relaxation|acceleration|ejection|circulation|ischa?emi[ac]"
    r"|sleep\w*|bed|wake|screen|tv|sitting|sedentary|leisure|exercise|activity|walk\w*|gait|chair"
    r"|go|outdoors?|travel|commut\w+|fasting|meal|cigarette|range|full|part|first|life|per|since"
    r"|vintage|on|day|night"
)
_BEFORE = (
    r"baseline|prior|previous|past|history|hx|family|father|mother|parent(s|al)?|siblings?|donor"
    r"|life"
)
_DATE_TEXT = (
    r"(\d{4}[/.-]\d\d?[/.-]\d\d?|\d\d?[/.-]\d\d?[/.-]\d{2,4}|(19|20)\d\d-(0\d|1[0-2])"
    r"|\d\d?[ -]?{month}[ -]?\d{2,4}|{month} \d\d?,? \d{4})([ T]\d.*)?"
).replace("{month}", "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")


def _words(name: object) -> str:
    """`DeathDate`, `death.date` and `DEATHDATE` all become `death date`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", str(name))
    spaced = re.sub(r"time(?=to|[\W\d_]|$)", " time ", spaced.casefold())
    words = re.findall(r"[^\W\d_]+", spaced.replace("time to", "time to "))
    longest_first = "|".join(sorted(_STEM.split("|"), key=len, reverse=True))
    return " ".join(
        " ".join(re.findall(longest_first, word)) if re.fullmatch(f"({_STEM})+", word) else word
        for word in words
    )


def _is_named_for_follow_up(name: object) -> bool:
    words = _words(name)

    def has(pattern: str) -> bool:
        return re.search(rf"\b({pattern})\b", words) is not None

    span = rf"times?|duration|length|{_UNIT}"
    if "followup" in words.replace(" ", "") or has(rf"{_FOLLOWING}|date|datetime|timestamp|dod"):
        return True
    if has(r"(since|from|after|post|on|in) (baseline|entry|enrol\w+|randomi\w+|index|study)"):
        return True
    if has(_BEFORE):
        return False
    if has(rf"{_OUTCOME}|vital status|last (contact|seen|alive)|at (exit|end|{_COURSE})"):
        return True
    if re.fullmatch(rf"{span}|status|alive", words):
        return True
    if has("time"):
        return not has(_TIMED_AT_BASELINE)
    return has(span) and has(rf"to|until|at risk|followed|{_END}|{_COURSE}") and not has("per|in")


def _holds_dates(column: pd.Series) -> bool:
    values = column.dropna().head(200).astype(object)
    if infer_dtype(values) in ("date", "datetime", "datetime64", "period"):
        return True
    return bool(values.astype(str).str.fullmatch(_DATE_TEXT, case=False).mean() > 0.5)


def is_follow_up(column: pd.Series) -> bool:
    """Is the column a date, a follow-up time or another outcome?

    Any name with the word `time` counts, unless it names a known measurement or habit: leaving a
    predictor out is reported and costs little, but learning from follow-up spoils every figure.
    """
    return _is_named_for_follow_up(column.name) or _holds_dates(column)
