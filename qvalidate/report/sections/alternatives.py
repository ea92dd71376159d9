"""Sections that set a model beside others: its recalibrated form, and paired comparisons."""

from collections.abc import Callable, Sequence
from math import isnan

import pandas as pd

from qvalidate.metrics.tidy import OVERALL
from qvalidate.report import tables, text
from qvalidate.report.content import Section, Table
from qvalidate.report.gaps import MAX_THRESHOLDS
from qvalidate.report.tables import HEADING, from_rows
from qvalidate.report.text import Format, Value
from qvalidate.report.view import GroupRow, View, records
from qvalidate.validation.refit import NO_TEST


def recalibration(view: View) -> Section:
    original = View(view.result, view.model | {"name": view.model["based_on"]}, view.horizon)
    table, rows = original.table("recalibration"), []
    for line in table.head(tables.MAX_GROUPS + 1).to_dict("records"):
        row = {"Group": "Everyone" if line["attribute"] == OVERALL else text.label(line["group"])}
        for term in ("intercept", "slope"):
            value = Value._make(
                line[key] for key in (term, f"{term}_lower", f"{term}_upper", "note")
            )
            fixed = term == "slope" and view.settings["recalibrate"] == "intercept"
            row[f"{term.title()} (95% CI)"] = "1 (fixed)" if fixed else value.cell(Format(3))
        rows.append(row | ({"Note": line["note"]} if table["note"].any() else {}))
    link = "logit" if view.binary else "complementary log-log"
    words = (
        f"On the {link} scale, the new risk is the intercept plus the slope times the old risk. "
        "The performance below is cross-validated: nobody's risk comes from a line fitted to them."
    )
    refitted = "O/E is" if view.settings["recalibrate"] == "intercept" else "O/E and slope are"
    limits = (
        f"Wherever a line was fitted, {refitted} near 1 by construction, which is no evidence of "
        "good calibration. The intervals show how far from 1 the truth may be in new people from "
        "the same population. Judge the recalibration by the Brier score and net benefit."
    )
    caption = f"Coefficients fitted to the whole cohort: {view.name}."
    note = "recalibration.csv holds every group at full precision."
    if view.is_rounded:
        note = "Here and in recalibration.csv, small-count protection may round the coefficients."
    return Section("Recalibration", [words, limits], from_rows(caption, rows, note))


def _pair(view: View, table: pd.DataFrame, title: str) -> list[Table]:
    thresholds = (None, *view.thresholds[:MAX_THRESHOLDS])
    columns = ("attribute", "group", "metric", "threshold", "p_value", "difference", "lower")
    gaps, rows = {}, []
    for name, group, metric, at, p, *numbers in records(table, *columns, "upper", "note"):
        at = None if isnan(at) else at
        gaps[name, group, metric, at] = gap = Value(*numbers)
        if name == OVERALL and at in thresholds:
            rows.append(
                {
                    HEADING: f"At a threshold of {text.percentage(at)}" if at else "",
                    "Measure": tables.metric_title(view, metric),
                    "Difference (95% CI)": gap.cell(view.format(metric)),
                    "P value": text.p_value(p),
                }
            )
    note = (
        "Paired differences in the people eligible for both models "
        f"(n={view.count(table['n'].iloc[0])}). P values are not adjusted."
    )
    untested = ""
    if table["note"].str.contains(NO_TEST, regex=False).any():
        untested = " Differences that depend on the chance error of recalibration have no test."
    shown = from_rows(f"{title}.", rows, note + untested)
    if not (view.attributes and view.is_main):
        return shown

    def column(metric: str, at: float | None = None) -> tuple[str, Callable[[GroupRow], str]]:
        def cell(group: GroupRow) -> str:
            gap = gaps.get((group.attribute, group.label, metric, at), Value())
            return gap.cell(view.format(metric))

        where = f" at {text.percentage(at)}" if at else ""
        return tables.metric_title(view, metric, short=True) + where, cell

    by_group = [*map(column, ("oe_ratio", "auc", "scaled_brier"))]
    by_group += [column("net_benefit", at) for at in view.thresholds[:1]]
    note = "Values are paired differences (95% CI)." + untested
    return shown + tables.by_group(view, f"{title}, by group.", dict(by_group), note)


def comparison(views: Sequence[View]) -> Section | None:
    titles = {view.model["name"]: view.title for view in views}
    shown = [
        table
        for view in views
        for versus, rows in view.table("comparison").groupby("versus", sort=False)
        for table in _pair(
            view,
            rows,
            f"{view.title} minus {titles[str(versus)]}"
            + (f" at {view.years}" if view.years else ""),
        )
    ]
    return Section("Comparison of models", tables=shown) if shown else None
