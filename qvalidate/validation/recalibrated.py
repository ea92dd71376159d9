"""Apply a result's recalibration to new people."""

import logging
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from qvalidate.cohort import Column, select_columns
from qvalidate.cohort.labels import Labels
from qvalidate.cohort.read import TableLike
from qvalidate.errors import InputError, Refusal, raise_problems
from qvalidate.estimators.regression import LINKS
from qvalidate.metrics.tidy import OVERALL
from qvalidate.options import takes
from qvalidate.results.result import Result
from qvalidate.validation.groups import (
    MISSING,
    attribute_columns,
    attribute_parts,
    build_attributes,
)
from qvalidate.validation.recalibration import updated_risk
from qvalidate.validation.settings import RecalibrateOptions, ValidateOptions

if TYPE_CHECKING:
    from qvalidate.keywords import RecalibrateKeywords

logger = logging.getLogger(__name__)

_LISTED_LABELS = 10


def _chosen_lines(result: Result, model: str | None, horizon: float | None) -> pd.DataFrame:
    """The overall line, then each group's. A withheld group has the overall values."""
    lines = result.recalibration
    for name, wanted in (("model", model), ("horizon", horizon)):
        choices = list(lines[name].unique())
        if choices and (wanted not in choices if wanted else len(choices) > 1):
            raise InputError(
                f"Choose a {name} to recalibrate from: {', '.join(map(str, choices))}."
            )
        lines = lines[lines[name] == wanted] if wanted else lines
    if OVERALL not in set(lines.dropna(subset=["intercept", "slope"])["attribute"]):
        raise InputError("This result holds no recalibration. Validate with --recalibrate first.")
    return lines.fillna(lines[["intercept", "slope"]].iloc[0].to_dict())


def _unseen_problems(
    unmatched: pd.DataFrame, parts: list[str], groups: pd.Series, is_rounded: bool
) -> list[str]:
    """Name the new labels of people in no fitted group. A new band or combination is no mistake."""
    pieces = [[group] if len(parts) == 1 else group.split(":") for group in groups]
    problems = []
    for name, values in unmatched.select_dtypes("category").items():
        at = parts.index(str(name))
        seen = list(dict.fromkeys(one[at] for one in pieces if len(one) == len(parts)))
        known = {MISSING, *(label.casefold() for label in seen)}
        if new := [label for label in values.dropna().unique() if label.casefold() not in known]:
            labels = Labels.of(values, f"Column '{name}' has too many labels.")
            fitted = repr(seen)[1:-1] if len(seen) <= _LISTED_LABELS else "other labels"
            why = "never saw" + ", or saw in too few people to list" * is_rounded
            refusal = Refusal(
                f"Column '{name}' holds {labels.quote(new)}, which the recalibration {why}: it was "
                f"fitted on {fitted}.",
                {
                    "To say which group each is": labels.recode_hint(str(name), "GROUP", new),
                    "To give them the overall line": "--allow-new-groups",
                },
            )
            problems.append(str(refusal))
    return problems


@takes(RecalibrateOptions)
def recalibrate(
    cohort: TableLike, risk: str, result: Result, **options: "Unpack[RecalibrateKeywords]"
) -> pd.Series:
    """Apply the recalibration in `result` to new people.

    The risks must be the same model's at the same horizon, and the people like those on whom the
    recalibration was fitted. The attribute is recoded as it was at fitting, except where `recode`
    says otherwise. People who do not meet `where` get no risk.

    Parameters
    ----------
    cohort : DataFrame or path
        One row a person. A recalibration by group needs that attribute too.
    risk : str
        The column of risks to recalibrate.
    result : Result
        From `validate` with `recalibrate=`, or from `load`.

    Returns
    -------
    Series
        The new risks, on the cohort's index. `attrs["overall_line"]` counts those that come from
        the overall line, and `attrs["note"]` says so in the sentence that is also logged.

    Raises
    ------
    InputError
        If a keyword is misspelt, the result has no such recalibration, or a column is unsound or
        holds a label that the recalibration never saw.

    References
    ----------
    Steyerberg EW, et al. Validation and updating of predictive logistic regression models: a study
    on sample size and shrinkage. Stat Med 2004;23:2567-86.

    Examples
    --------
    In this synthetic cohort, risks of 10% and 20% proved to be 8% and 16%:

    >>> import qvalidate as qv
    >>> died = [1] * 40 + [0] * 460 + [1] * 80 + [0] * 420
    >>> cohort = {"p": [0.1] * 500 + [0.2] * 500, "died": died}
    >>> result = qv.validate(cohort, risk="p", event="died", recalibrate="slope")
    >>> qv.recalibrate({"p": [0.1, 0.2]}, "p", result).round(2).tolist()
    [0.08, 0.16]
    """
    chosen = RecalibrateOptions(**options)
    lines, frame = _chosen_lines(result, chosen.model, chosen.horizon), chosen.read(cohort)
    settings = ValidateOptions(**result.run["settings"] | {"reference": None})
    by = settings.recalibrate_by
    parts = attribute_parts([by] if by else [], frame)
    columns = attribute_columns(parts, settings)
    recodes = dict(chosen.recode)
    for name in {column.name for column in columns} & settings.recode.keys():
        recodes[name] = settings.recode[name] | recodes.get(name, {})
    selection = chosen.selection | {"recode": recodes}
    table = select_columns(frame, [Column(risk, "risk"), *columns], **selection)
    risks, line_of = table[risk].to_numpy(), np.zeros(len(table), dtype=int)
    if by:
        labels, groups = table[list(dict.fromkeys(parts[by]))], lines["group"].iloc[1:]
        values = build_attributes(labels, parts, settings)[by].values
        known = pd.Index(groups.str.casefold()).get_indexer(values.categories.str.casefold())
        line_of = known[values.codes] + 1
        if not chosen.allow_new_groups:
            unmatched = labels[(line_of == 0) & ~np.isnan(risks)]
            raise_problems(
                _unseen_problems(unmatched, parts[by], groups, "exact_totals" in result.run)
            )

    terms = lines[["intercept", "slope"]].to_numpy(float)
    updated = updated_risk(LINKS[lines["link"].iloc[0]], risks, *terms[line_of].T)
    has_risk = ~np.isnan(risks)
    overall = int(np.count_nonzero((terms == terms[0]).all(axis=1)[line_of] & has_risk))
    note = f"{overall:,} of {has_risk.sum():,} people with a risk took the overall line."
    logger.log(logging.WARNING if by and overall else logging.INFO, note)
    series = pd.Series(updated, table.index, name=f"{risk}_recalibrated")
    series = series.reindex(pd.RangeIndex(len(frame))).set_axis(frame.index)
    series.attrs = {"overall_line": overall, "note": note}
    return series
