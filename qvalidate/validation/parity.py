"""Each group against its attribute's reference, and whether an attribute's groups differ at all.

An attribute's groups share nobody, so within an imputation their estimates are independent.
"""

import numpy as np
import pandas as pd
from scipy import special

from qvalidate.estimators.estimate import Array
from qvalidate.estimators.pooling import Pooled, pool_on_scale
from qvalidate.estimators.scales import Scale
from qvalidate.validation.catalogue import METRICS
from qvalidate.validation.groups import OVERALL
from qvalidate.validation.measure import Block, Key
from qvalidate.validation.tables import complete_df, first_note, key_columns, tidy

TESTED_METRICS = ("oe_ratio", "calibration_slope", "auc", "tpr", "fpr", "ppv")
# With fewer events a group's estimate is too far from normal for a Wald test.
MIN_EVENTS_TO_TEST = 10

Interval = tuple[Array, Array, Array]


def _mover_difference(group: Interval, reference: Interval) -> Interval:
    """Newcombe's interval, recovered from the two separate intervals."""
    (a, a_low, a_high), (b, b_low, b_high) = group, reference
    gap = a - b
    return gap, gap - np.hypot(a - a_low, b_high - b), gap + np.hypot(a_high - a, b - b_low)


def _mover_ratio(group: Interval, reference: Interval) -> Interval:
    """Donner and Zou's (2012) interval, in a form that stays finite at a rate of 0."""

    def lower(a: Array, a_low: Array, b: Array, b_high: Array) -> Array:
        near = a_low * (2 * a - a_low)
        root = np.sqrt((a * b) ** 2 - near * b_high * (2 * b - b_high))
        return np.where(near > 0, near / (a * b + root), 0.0)

    (a, a_low, a_high), (b, b_low, b_high) = group, reference
    return a / b, lower(a, a_low, b, b_high), 1 / lower(b, b_low, a, a_high)


def _verdict(lower: Array, upper: Array, band: float) -> Array:
    inside, outside = (lower >= band) & (upper <= 1 / band), (upper < band) | (lower > 1 / band)
    verdict = np.select([inside, outside], ["met", "not_met"], "inconclusive").astype(object)
    return np.where(np.isnan(lower) | np.isnan(upper), None, verdict)  # type: ignore[call-overload]


def parity_table(
    block: Block, pooled: Pooled, keys: list[Key], groups: pd.DataFrame, band: float
) -> pd.DataFrame:
    """Ratios with verdicts for the rates and O/E, and differences for those and the rest.

    A group with a reason in `groups["unjudged"]`, or whose reference has one, gets no verdict.
    """
    position = {(g.attribute, g.group): at for at, g in enumerate(groups.itertuples())}
    own = np.flatnonzero(groups["group"] != groups["reference"])
    reasons, groups = groups[["unjudged"]].to_numpy(), groups.iloc[own]
    other = [position[g.attribute, g.reference] for g in groups.itertuples()]
    unjudged = np.where(reasons[own] != "", reasons[own], reasons[other])
    metrics = [METRICS[name] for name, _ in keys]
    has_ratio = np.array([metric.parity == "ratio" for metric in metrics])

    a, b = block["value"][:, own], block["value"][:, other]
    a_variance, b_variance = block["variance"][:, own], block["variance"][:, other]
    edge = np.stack([m.scale.at_edge(block["value"][..., k]) for k, m in enumerate(metrics)], -1)
    edge = (edge[:, own] | edge[:, other]).any(axis=0)
    apart = [(pooled.estimate[at], pooled.lower[at], pooled.upper[at]) for at in (own, other)]
    df = complete_df(groups) + 1

    with np.errstate(all="ignore"):
        gap = pool_on_scale(a - b, a_variance + b_variance, complete_df=df)
        difference = np.where(edge, _mover_difference(*apart), (gap.estimate, gap.lower, gap.upper))
        log = pool_on_scale(np.log(a / b), a_variance / a**2 + b_variance / b**2, complete_df=df)
        ratio = np.where(edge, _mover_ratio(*apart), np.exp((log.estimate, log.lower, log.upper)))
    zero_reference = has_ratio & (apart[1][0] == 0)
    ratio[:, zero_reference | ~has_ratio | np.isnan(ratio[0])] = np.nan

    notes = first_note(block["note"])
    note = np.where(notes[other] != "", "reference group: " + notes[other], "")
    note = np.where(zero_reference, "no ratio: the reference group's value is 0", note)
    note = np.where(unjudged != "", "no verdict: " + unjudged, note)
    table = tidy(
        groups,
        {"reference": groups[["reference"]].to_numpy()}
        | key_columns(keys)
        | {
            "ratio": ratio[0],
            "lower": ratio[1],
            "upper": ratio[2],
            "within_band": (ratio[0] >= band) & (ratio[0] <= 1 / band),
            "verdict": _verdict(np.where(unjudged != "", np.nan, ratio[1]), ratio[2], band),
            "difference": difference[0],
            "difference_lower": difference[1],
            "difference_upper": difference[2],
            "p_value": np.where(
                edge | (unjudged != ""), np.nan, np.where(has_ratio, log.p_value(), gap.p_value())
            ),
            "note": np.where(notes[own] != "", notes[own], note),
        },
    )
    table["within_band"] = table["within_band"].astype("boolean").mask(table["ratio"].isna())
    return table[table["metric"].isin([name for name, m in METRICS.items() if m.parity])]


def holm(p_values: Array) -> Array:
    """Holm's adjusted p-values. Tests that could not be made stay NaN and do not count."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def _for_testing(estimate: Array, se: Array, size: Array, scale: Scale) -> tuple[Array, Array]:
    """Values on the metric's scale, and their precisions. A rate of 0 or 1 gains half a person."""
    edge = scale.at_edge(estimate)
    estimate = np.where(edge, (estimate * size + 0.5) / (size + 1), estimate)
    se = np.where(edge, np.sqrt(np.abs(estimate * (1 - estimate)) / (size + 1)), se)
    estimate, se = estimate[se > 0], se[se > 0]
    return scale.forward(estimate), (se * scale.slope(estimate)) ** -2.0


def heterogeneity_table(
    block: Block, pooled: Pooled, keys: list[Key], groups: pd.DataFrame
) -> pd.DataFrame:
    """Cochran's Q across each attribute's groups, with Holm's correction over the whole table."""
    rows, sizes = [], block["size"].mean(axis=0)
    enough = ((groups["events"] >= MIN_EVENTS_TO_TEST) & (groups["unjudged"] == "")).to_numpy()
    for attribute in groups["attribute"][groups["attribute"] != OVERALL].unique():
        members = enough & (groups["attribute"] == attribute).to_numpy()
        for column, (name, threshold) in enumerate(keys):
            if name not in TESTED_METRICS:
                continue
            numbers = pooled.estimate, pooled.se, sizes
            estimate, se, size = (one[members, column] for one in numbers)
            values, precision = _for_testing(estimate, se, size, METRICS[name].scale)
            q, note = np.nan, "fewer than two groups can be tested"
            if len(values) > 1:
                q, note = precision @ (values - np.average(values, weights=precision)) ** 2, ""
            rows.append((attribute, name, threshold, len(values), q, note))
    table = pd.DataFrame(rows, columns=["attribute", "metric", "threshold", "groups", "q", "note"])
    table = table.astype({"threshold": float, "groups": int, "q": float})
    p_values = special.chdtrc(table["groups"].to_numpy() - 1, table["q"].to_numpy())
    return table.assign(p_value=p_values, p_adjusted=holm(p_values), note=table.pop("note"))
