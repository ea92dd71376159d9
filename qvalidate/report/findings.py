"""What the numbers show, in sentences. An interval decides every claim, never an estimate alone."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from math import isnan, log

import numpy as np

from qvalidate.estimators.calibration_line import MIN_EVENTS
from qvalidate.report import text
from qvalidate.report.content import Lead
from qvalidate.report.text import PER_THOUSAND, RATIO, Value, counted, listed, percentage
from qvalidate.report.view import Group, View, records, title_of

MAX_THRESHOLDS = 3
_MAX_NAMED = 2
_BY_CHANCE = 0.05
_MEASURES = {"oe_ratio": "O/E", "tpr": "sensitivity", "fpr": "false positive rate"}


def cohort(view: View) -> str:
    everyone, outcome = view.overall, text.label(view.model["outcome"]) or "the outcome"
    if isnan(everyone.n):
        return "The number of eligible people is withheld."
    people = counted(everyone.n, "eligible person", "eligible people")
    if isnan(everyone.events):
        return f"The analysis covers {people}; the number with {outcome} is withheld."
    return text.sentences(
        [
            f"Of {people}, {everyone.events:,.0f} had {outcome}"
            + (f" within {view.years}." if view.years else "."),
            everyone.few_events
            and f"That is fewer than {MIN_EVENTS} events, too few to judge performance.",
        ]
    )


def direction(view: View) -> str:
    """Whether the model is too high or too low on average, as the end of a sentence."""
    ratio = view.value("oe_ratio")
    if not ratio.has_interval:
        return ""
    side = ratio.side_of(1)
    if not side:
        return "showed no clear over- or under-prediction"
    words = "under-predicted" if side > 0 else "over-predicted"
    if not ratio.estimate:
        return f"{words} {view.risk}"
    times = max(ratio.estimate, 1 / ratio.estimate)
    return f"{words} {view.risk} by a factor of {times:,.{2 if times < 2 else 1}f}"


def calibration(view: View) -> str:
    ratio, slope = view.value("oe_ratio"), view.value("calibration_slope")
    if not direction(view):
        return f"Observed and predicted risk cannot be compared ({ratio.reason})."
    spread = {
        -1: "the predictions were too extreme",
        0: "it did not clearly differ from 1",
        1: "the predictions varied too little between people",
    }
    return text.sentences(
        [
            f"On average {view.title} {direction(view)}: it predicted "
            f"{view.format('expected_risk')(view.value('expected_risk').estimate)}, and "
            f"{view.value('observed_risk').phrase(view.format('observed_risk'), '95% CI ')} was "
            f"observed, an observed/expected ratio (O/E) of {ratio.phrase(RATIO)}.",
            slope.has_interval
            and f"The calibration slope was {slope.phrase(RATIO)}: {spread[slope.side_of(1)]}.",
        ]
    )


def discrimination(view: View) -> str:
    auc = view.value("auc")
    if not auc:
        return f"The AUC is {auc.reason}."
    also = f" and the C-index {view.phrase('c_index')}" if view.value("c_index") else ""
    remark = {-1: " It ranked people worse than chance.", 0: " That is compatible with chance."}
    chance = remark.get(auc.side_of(0.5), "") if auc.has_interval else ""
    return f"The AUC was {view.phrase('auc')}{also}.{chance}"


def _stretches(thresholds: np.ndarray, holds: np.ndarray) -> str:
    runs = groupby(zip(thresholds, holds, strict=True), key=lambda pair: pair[1])
    spans = ([percentage(at) for at, _ in run] for held, run in runs if held)
    return listed(span[0] if len(span) == 1 else f"{span[0]} to {span[-1]}" for span in spans)


def usefulness(view: View) -> str:
    """Where net benefit is clearly above, or below, that of the two default strategies."""
    table = view.table("decision_curves")
    table = table[table["attribute"] == view.overall.attribute]
    columns = ["lower", "upper", "interventions_avoided_lower", "interventions_avoided_upper"]
    at, ends = table["threshold"].to_numpy(float), table[columns].to_numpy(float).T
    known = ~np.isnan(ends).any(axis=0)
    if not known.any():
        return "Net benefit is withheld or cannot be estimated."
    at, (none_low, none_high, all_low, all_high) = at[known], ends[:, known]
    # Interventions avoided has the sign of the paired difference from treating everyone.
    better = _stretches(at, (none_low > 0) & (all_low > 0))
    scope = (
        f"Of the thresholds from {percentage(at[0])} to {percentage(at[-1])}"
        if known.all()
        else f"Of the {counted(len(at), 'threshold')} that can be shown"
    )
    worse = [
        f"than treating {whom} at {stretches}"
        for whom, high in (("nobody", none_high), ("everyone", all_high))
        if (stretches := _stretches(at, high < 0))
    ]
    return text.sentences(
        [
            f"{scope}, the model clearly beat both treating everyone and treating nobody at "
            f"{better}."
            if better
            else f"{scope}, there was none at which the model clearly beat both treating everyone "
            "and treating nobody.",
            worse and f"It was clearly worse {', and '.join(worse)}.",
        ]
    )


def at_threshold(view: View, at: float) -> str:
    start, flagged = f"At {percentage(at)}", view.value("flagged", at=at)
    if not flagged:
        return f"{start}, the results are {flagged.reason}."
    parts = {"a sensitivity": "tpr", "a false positive rate": "fpr"}
    rates = [
        f"{words} of {view.phrase(metric, at=at)}"
        for words, metric in parts.items()
        if view.value(metric, at=at)
    ]
    benefit, everyone = (view.value(f"net_benefit{end}", at=at) for end in ("", "_treat_all"))
    return text.sentences(
        [
            f"{start} it flagged {text.PERCENT(flagged.estimate)} of people"
            + (f", with {listed(rates)}." if rates else "."),
            benefit
            and everyone
            and f"Net benefit was {benefit.phrase(PER_THOUSAND)} per 1000 people, against "
            f"{PER_THOUSAND(everyone.estimate)} for treating everyone and 0 for treating nobody.",
        ]
    )


def group_name(group: Group) -> str:
    attribute = text.mid_sentence(text.column_title(group.attribute))
    return f"{attribute} “{text.in_sentence(group.label)}”"


def compared(view: View) -> list[Group]:
    return [g for name in view.attributes for g in view.groups(name) if not g.is_reference]


def verdicts(view: View, metric: str, at: float | None) -> dict[str, int]:
    """How many comparisons with a reference group came to each verdict."""
    found = Counter(view.contrast(metric, group, at).verdict for group in compared(view))
    words = {"not_met": "clear", "met": "small or absent", "inconclusive": "inconclusive"}
    return {words.get(one, "unavailable"): found[one] for one in (*words, "") if found[one]}


def _gap(view: View, metric: str, at: float | None, group: Group) -> str:
    reference = Group(group.attribute, group.reference, group.reference, 0, 0, "")

    def pair(name: str, threshold: float | None) -> str:
        values = (view.value(name, one, threshold) for one in (group, reference))
        return " v ".join(view.format(name)(v.estimate) if v else v.reason for v in values)

    details = [pair(metric, at), f"ratio {view.contrast(metric, group, at).ratio.phrase(RATIO)}"]
    details += [f"base rates {pair('observed_risk', None)}"] if at else []
    details += ["with few events"] if group.few_events else []
    return (
        f"{group_name(group)} against “{text.in_sentence(group.reference)}”: {', '.join(details)}"
    )


def gaps(view: View, metric: str, at: float | None) -> str:
    """How many gaps are clear, absent or inconclusive, and the largest of the clear ones."""

    def strength(group: Group) -> tuple[bool, float]:
        ratio = view.contrast(metric, group, at).ratio
        nearer = ratio.lower if ratio.lower > 1 else ratio.upper
        return group.few_events, -abs(log(max(nearer, 1e-12)))

    groups, counts = compared(view), verdicts(view, metric, at)
    if set(counts) == {"unavailable"}:
        return "Every comparison with a reference group is withheld or cannot be estimated."
    judged = [(group, view.contrast(metric, group, at)) for group in groups]
    clear = sorted((g for g, one in judged if one.verdict == "not_met"), key=strength)
    # These differ from their reference, though the interval does not say whether by much.
    unsure = [g for g, one in judged if one.verdict == "inconclusive" and one.ratio.side_of(1)]
    # One group of each attribute, or age would crowd out the rest.
    first = {group.attribute: group for group in reversed(clear)}.values()
    named = [_gap(view, metric, at, group) for group in sorted(first, key=strength)[:_MAX_NAMED]]
    tally = listed(f"{words} in {number:,}" for words, number in counts.items())
    parts = [
        f"In {len(groups):,} comparisons with a reference group, the gap was {tally}."
        if len(groups) > 1
        else f"The gap from the reference group was {next(iter(counts))}."
    ]
    if clear:
        opening = "Clear gaps included" if len(clear) > len(named) else "It was clear for"
        parts.append(f"{opening} {listed(named, separator='; ')}.")
        if len(clear) <= _BY_CHANCE * len(groups):
            parts.append("So few clear gaps among so many comparisons could arise by chance.")
    elif len(unsure) > _BY_CHANCE * len(groups):
        example = _gap(view, metric, at, min(unsure, key=strength))
        parts.append(
            f"Of the inconclusive intervals, {len(unsure):,} excluded 1, so there may be a gap "
            f"of uncertain size, as for {example}."
        )
    return " ".join(parts)


def _extremes(view: View, metric: str, words: str) -> str:
    groups = (group for name in view.attributes for group in view.groups(name))
    judged = [g for g in groups if g.events >= MIN_EVENTS and view.value(metric, g)]
    if len(judged) < 2:
        return ""
    judged.sort(key=lambda group: view.value(metric, group).estimate)
    ends = (f"{view.phrase(metric, g)} for {group_name(g)}" for g in (judged[0], judged[-1]))
    among = f"In the groups shown with {MIN_EVENTS} or more events"
    return f"{among}, {words} ran from {' to '.join(ends)}."


def _heterogeneity(view: View, metric: str, words: str) -> str:
    table = view.table("heterogeneity")
    tests = records(table[table["metric"] == metric], "attribute", "p_adjusted")
    p = {text.mid_sentence(text.column_title(name)): p for name, p in tests if not isnan(p)}
    differs = [f"{name} ({text.p_phrase(one)})" for name, one in p.items() if one < 0.05]
    if not p:
        return f"No test of whether {words} differs between groups is available."
    unclear = "inconclusive" + (" or unavailable" if len(p) < len(view.attributes) else "")
    if not differs:
        return f"Tests of whether {words} differs between groups were {unclear}."
    rest = f"; the other tests were {unclear}" if len(differs) < len(view.attributes) else ""
    return f"After correction for multiple tests, {words} differed by {listed(differs)}{rest}."


def _subgroups(view: View) -> Iterator[Lead]:
    if not compared(view):
        return
    about_oe = [
        gaps(view, "oe_ratio", None),
        _heterogeneity(view, "oe_ratio", "O/E"),
        "clear" not in verdicts(view, "oe_ratio", None) and _extremes(view, "oe_ratio", "O/E"),
    ]
    about_auc = [_heterogeneity(view, "auc", "the AUC"), _extremes(view, "auc", "the AUC")]
    yield Lead("O/E by group.", text.sentences(about_oe))
    yield Lead("Discrimination by group.", text.sentences(about_auc))
    for at in view.thresholds[:MAX_THRESHOLDS]:
        for metric in ("tpr", "fpr"):
            lead = f"{text.capital(_MEASURES[metric])} at {percentage(at)}, by group."
            yield Lead(lead, gaps(view, metric, at))


def tallies(view: View) -> dict[str, dict[str, int]]:
    """The verdicts of each main measure, counted."""
    if not compared(view):
        return {}
    measures = [
        ("oe_ratio", None),
        *((m, at) for at in view.thresholds[:1] for m in ("tpr", "fpr")),
    ]
    return {
        _MEASURES[metric] + (f" at {percentage(at)}" if at else ""): verdicts(view, metric, at)
        for metric, at in measures
    }


def differences(view: View) -> Iterator[str]:
    """This model against each later one, on the same people."""
    table = view.table("comparison")
    table = table[(table["attribute"] == view.overall.attribute) & (table["metric"] == "auc")]
    titles = {model["name"]: title_of(model) for model in view.result.run["models"]}
    for versus, *numbers in records(table, "versus", "difference", "lower", "upper", "note"):
        gap = Value(*numbers)
        if gap.has_interval and versus != f"{view.model['name']}_recalibrated":
            words = {1: "was higher than", -1: "was lower than", 0: "did not clearly differ from"}
            yield (
                f"The AUC {words[gap.side_of(0)]} that of {titles[versus]} in the same people: "
                f"difference {gap.phrase(view.format('auc'))}."
            )


def points(view: View) -> list[Lead]:
    if not (view.value("observed_risk") or view.value("auc")):
        return [Lead("No results.", f"The observed risk is {view.value('observed_risk').reason}.")]
    chosen = [at_threshold(view, at) for at in view.thresholds[:MAX_THRESHOLDS]]
    return [
        Lead("Calibration.", calibration(view)),
        Lead("Discrimination.", text.sentences([discrimination(view), *differences(view)])),
        Lead("Clinical usefulness.", text.sentences([usefulness(view), *chosen])),
        *_subgroups(view),
    ]
