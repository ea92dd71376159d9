"""The gaps between groups, counted and put into sentences."""

from collections import Counter
from collections.abc import Iterator
from math import log

from qvalidate.estimators.calibration_line import MIN_EVENTS
from qvalidate.report import text
from qvalidate.report.content import Lead
from qvalidate.report.text import RATIO, listed, percentage
from qvalidate.report.view import Group, View, records

MAX_THRESHOLDS = 3
_MAX_NAMED = 2
_BY_CHANCE = 0.05
_MEASURES = {"oe_ratio": "O/E", "tpr": "sensitivity", "fpr": "false positive rate"}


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


def _adjusted_p(view: View, metric: str, at: float | None) -> dict[str, float]:
    """Each attribute's test of heterogeneity, where there is one."""
    table = view.table("heterogeneity").dropna(subset="p_adjusted")
    table = table[(table["metric"] == metric) & (table["threshold"].fillna(0) == (at or 0))]
    return dict(records(table, "attribute", "p_adjusted"))


def describe(view: View, metric: str, at: float | None) -> str:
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
        tests = _adjusted_p(view, metric, at)
        confirmed = any(tests.get(group.attribute, 1) < _BY_CHANCE for group in clear)
        if len(clear) <= _BY_CHANCE * len(groups) and not confirmed:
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
    p = _adjusted_p(view, metric, None)
    differs = [
        f"{text.mid_sentence(text.column_title(name))} ({text.p_phrase(one)})"
        for name, one in p.items()
        if one < _BY_CHANCE
    ]
    if not p:
        return f"No test of whether {words} differs between groups is available."
    unclear = "inconclusive" + (" or unavailable" if len(p) < len(view.attributes) else "")
    if not differs:
        return f"Tests of whether {words} differs between groups were {unclear}."
    rest = f"; the other tests were {unclear}" if len(differs) < len(view.attributes) else ""
    return f"After correction for multiple tests, {words} differed by {listed(differs)}{rest}."


def points(view: View) -> Iterator[Lead]:
    if not compared(view):
        return
    about_oe = [
        describe(view, "oe_ratio", None),
        _heterogeneity(view, "oe_ratio", "O/E"),
        "clear" not in verdicts(view, "oe_ratio", None) and _extremes(view, "oe_ratio", "O/E"),
    ]
    about_auc = [_heterogeneity(view, "auc", "the AUC"), _extremes(view, "auc", "the AUC")]
    yield Lead("O/E by group.", text.sentences(about_oe))
    yield Lead("Discrimination by group.", text.sentences(about_auc))
    for at in view.thresholds[:MAX_THRESHOLDS]:
        for metric in ("tpr", "fpr"):
            lead = f"{text.capital(_MEASURES[metric])} at {percentage(at)}, by group."
            yield Lead(lead, describe(view, metric, at))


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
