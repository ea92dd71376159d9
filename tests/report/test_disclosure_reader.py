"""Play a reader who has the saved tables and wants the small counts.

The reader shares no code with the protection. The unknowns are the numbers of people in the finest
cells, every published figure is an equation in them, and a count is recovered if it is the same
in every solution.
"""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, sparse

import qvalidate as qv
from qvalidate.report.disclosure import protect
from qvalidate.report.store import write_csv

LIMIT = 5
CUTS = np.arange(1, 13) / 100
BY = ["a", "b", "a:b"]


def few(counts):
    counts = np.abs(np.asarray(counts, float))
    return (counts > 1e-6) & (counts < LIMIT - 1e-6)


def is_rounded(table):
    return table["note"].astype(str).str.contains("rounded")


def on_disk(result, folder):
    for name, table in result.tables.items():
        write_csv(table, folder / f"{name}.csv")
    return {name: pd.read_csv(folder / f"{name}.csv") for name in result.tables}


def without_complements(result):
    """The usual first attempt: empty the rows that show a small count, and no others."""
    tables = {}
    for name, table in result.tables.items():
        counts = table.filter(regex="^(n|events|excluded|matching|flagged_.*|competing|censored)$")
        numbers = table.select_dtypes("number").columns.difference(["threshold", "horizon", "bin"])
        table = table.astype(dict.fromkeys(numbers, float))
        table.loc[few(counts).any(axis=1), numbers] = np.nan
        tables[name] = table
    return qv.Result(**tables, run=result.run)


def binary_cohort(seed):
    rng = np.random.default_rng(seed)
    n = [900, 2500, 6000][seed % 3]
    b = rng.choice(4, n, p=[0.5, 0.3, 0.2 - 12 / n, 12 / n])
    a = rng.choice(3, n, p=[0.6, 0.4 - 3 / n, 3 / n] if seed % 2 else [0.5, 0.35, 0.15])
    risk = 0.125 * rng.beta(1.5 + b / 2, 2.5, n)
    event = (rng.random(n) < 3 * risk).astype(int)
    return pd.DataFrame(
        {"a": [f"a{k}" for k in a], "b": [f"b{k}" for k in b], "p": risk, "y": event}
    )


class Reader:
    """Unknowns: people by both attributes, outcome and band of risk."""

    def __init__(self, cohort):
        cohort = cohort.assign(band=np.searchsorted(CUTS, cohort["p"], "right"))
        pairs = sorted(set(zip(cohort["a"], cohort["b"], strict=True)))
        cells = [(*pair, y, k) for pair, y, k in product(pairs, (0, 1), range(len(CUTS) + 1))]
        self.cells = pd.DataFrame(cells, columns=["a", "b", "y", "band"])
        counted = cohort.groupby(list(self.cells)).size()
        self.truth = counted.reindex(cells, fill_value=0).to_numpy(float)
        labels = {"overall": "overall", "a:b": self.cells["a"] + ":" + self.cells["b"]}
        named = self.cells.assign(**labels)
        self.groups = {
            (by, label): (named[by] == label).to_numpy(float)
            for by in ["overall", *BY]
            for label in named[by].unique()
        }
        self.y, self.band = self.cells["y"].to_numpy(), self.cells["band"].to_numpy()

    def _ratio(self, metric, threshold):
        y, one = self.y, np.ones(len(self.y))
        up = 1 * (self.band > np.searchsorted(CUTS, threshold))
        odds = threshold / (1 - threshold)
        tp, fp, fn, tn = y * up, (1 - y) * up, y * (1 - up), (1 - y) * (1 - up)
        shares = {"observed_risk": y, "tp": tp, "fp": fp, "fn": fn, "tn": tn, "flagged": up}
        shares |= {"accuracy": tp + tn, "net_benefit": tp - odds * fp}
        shares |= {"interventions_avoided": tn - fn / odds}
        shares |= {"net_benefit_treat_all": y - odds * (1 - y)}
        rates = {"tpr": (tp, y), "fnr": (fn, y), "fpr": (fp, 1 - y), "tnr": (tn, 1 - y)}
        rates |= {"ppv": (tp, up), "npv": (tn, 1 - up), "f1": (2 * tp, y + up)}
        return (shares[metric], one) if metric in shares else rates.get(metric)

    def facts(self, tables):
        """Each published figure's combinations of cells.

        A ratio of whole numbers at full precision gives away both, so the reader is handed both.
        """
        facts = []
        for row in pd.concat([tables["groups"], tables["metrics"]]).itertuples():
            group = self.groups[row.attribute, row.group]
            facts += [group] * pd.notna(row.n) + [group * self.y] * pd.notna(row.events)
            if pd.notna(row.estimate) and (ratio := self._ratio(row.metric, row.threshold)):
                facts += [group * part for part in ratio]
            if pd.notna(row.estimate) and row.metric == "auc" and "rounded" not in str(row.note):
                facts += [group, group * self.y]
        for row in tables["parity"].dropna(subset="difference").itertuples():
            for label, part in product(
                (row.group, row.reference), self._ratio(row.metric, row.threshold) or ()
            ):
                facts.append(self.groups[row.attribute, label] * part)
        curves = tables["decision_curves"]
        values = curves.filter(
            regex="^(net_benefit|lower|upper|interventions_.*|flagged_.*)$"
        ).copy()
        # `pinned` reads these as ranges.
        values.loc[is_rounded(curves), ["net_benefit", "interventions_avoided"]] = np.nan
        for row in curves[values.notna().any(axis=1)].itertuples():
            group = self.groups[row.attribute, row.group]
            up = group * (self.band > np.searchsorted(CUTS, row.threshold))
            facts += [up, up * self.y, group] if row.threshold <= CUTS[-1] else []
        for name, column in [("decision_curves", "treat_all"), ("calibration", "observed")]:
            for row in tables[name].dropna(subset=column).drop_duplicates("group").itertuples():
                group = self.groups[row.attribute, row.group]
                facts += [group, group * self.y]
        for row in tables["baseline"].dropna(subset="n").itertuples():
            facts += [self.groups[row.variable, row.level]] if row.variable in BY else []
        return np.array(list({fact.tobytes(): fact for fact in facts}.values()))

    def small_counts(self):
        """Every group's people, events and non-events between any two cuts, where they are few."""
        ranges = [
            (self.band >= low) & (self.band < high)
            for low, high in combinations(range(len(CUTS) + 2), 2)
        ]
        kinds = np.array([rows * kind for rows in ranges for kind in (self.y, 1 - self.y, 1)])
        parts = (kinds[few(kinds @ (group * self.truth))] * group for group in self.groups.values())
        return np.vstack(list(parts))

    def recovered(self, tables):
        facts = self.facts(tables)
        # A linear program finds the cells that can be above 0; the rest are known to be empty.
        size, empty = len(self.truth), np.flatnonzero(self.truth == 0)
        pick = sparse.eye(size, format="csr")[empty]
        solution = optimize.linprog(
            np.append(np.zeros(size), -np.ones(len(empty))),
            A_ub=sparse.hstack([-pick, sparse.eye(len(empty))]),
            b_ub=np.zeros(len(empty)),
            A_eq=sparse.hstack(
                [sparse.csr_array(facts), sparse.csr_array((len(facts), len(empty)))]
            ),
            b_eq=np.zeros(len(facts)),
            bounds=[(None, None)] * size + [(0, 1)] * len(empty),
        )
        free = np.ones(size, bool)
        free[empty] = solution.x[size:] > 0.5
        spanned = linalg.orth(facts[:, free].T)
        wanted = self.small_counts()[:, free]
        unexplained = (wanted**2).sum(axis=1) - ((wanted @ spanned) ** 2).sum(axis=1)
        return int((unexplained < 1e-8).sum())

    def pinned(self, tables, error):
        """Whether whole numbers force a small count, given net benefits `error` cases out."""
        curves = tables["decision_curves"]
        curves = curves[is_rounded(curves) & (curves["threshold"] <= CUTS[-1])]
        groups = np.array([self.groups[row.attribute, row.group] for row in curves.itertuples()])
        benefits = groups * [self._ratio("net_benefit", at)[0] for at in curves["threshold"]]
        shown, facts = curves["net_benefit"].to_numpy() * (groups @ self.truth), self.facts(tables)
        known = [
            optimize.LinearConstraint(facts, facts @ self.truth, facts @ self.truth),
            optimize.LinearConstraint(benefits, shown - error, shown + error),
        ]
        wanted = self.small_counts()
        while len(wanted):
            target, truth = wanted[0], wanted[0] @ self.truth
            for other in [(truth + 1, np.inf), (0, truth - 1)]:
                differs = optimize.LinearConstraint(target, *other)
                found = optimize.milp(0 * target, constraints=[*known, differs], integrality=1)
                if found.success:
                    break
            else:
                return True
            wanted = wanted[np.abs(wanted @ (found.x - self.truth)) < 0.5]
        return False


def steps_on_the_risk_scale(tables):
    """Differences between any two of a group's bin edges and thresholds."""
    steps = []
    curves = dict(list(tables["decision_curves"].groupby(["model", "attribute", "group"])))
    for key, bins in tables["calibration"].groupby(["model", "attribute", "group"]):
        edges = bins[["n", "events"]].to_numpy()[::-1].cumsum(axis=0)
        n, events = np.vstack([[0, 0], edges, curves[key][["flagged_n", "flagged_events"]]]).T
        steps += [np.subtract.outer(k, k).ravel() for k in (n, events, n - events)]
    return np.concatenate(steps)


@pytest.mark.parametrize(
    ("seed", "thresholds"),
    [
        (0, [0.03, 0.08]),
        (1, [0.05]),
        pytest.param(9, [0.02, 0.03, 0.04, 0.1], id="a group with no events was no cover"),
    ],
)
def test_no_small_count_follows_from_groups_thresholds_and_curves(seed, thresholds, tmp_path):
    cohort = binary_cohort(seed)
    whole = qv.validate(cohort, risk="p", event="y", by=BY, threshold=thresholds)
    reader, safe = Reader(cohort), on_disk(protect(whole), tmp_path)
    assert reader.recovered(safe) == 0
    assert not few(steps_on_the_risk_scale(safe)).any()
    assert safe["metrics"]["estimate"].notna().mean() > 0.2
    if seed == 0:
        assert reader.recovered(on_disk(protect(whole, 0), tmp_path)) > 50
        naive = on_disk(without_complements(whole), tmp_path)
        assert reader.recovered(naive) > 10
        assert few(steps_on_the_risk_scale(naive)).any()


@pytest.mark.parametrize("seed", [5, 7])
def test_no_small_count_follows_from_rounded_net_benefit(seed, tmp_path):
    cohort = binary_cohort(seed)
    whole = qv.validate(cohort, risk="p", event="y", by=BY, threshold=0.05)
    reader, safe = Reader(cohort), on_disk(protect(whole), tmp_path)
    rounded = is_rounded(safe["decision_curves"])
    rows, exact = safe["decision_curves"][rounded], whole.decision_curves[rounded]
    assert len(rows) >= 40
    assert not reader.pinned(safe, LIMIT / 2)

    n = rows.merge(safe["groups"], on=["attribute", "group"])["n"].to_numpy()
    steps = rows["net_benefit"] * n / LIMIT
    np.testing.assert_allclose(steps, np.round(exact["net_benefit"] * n / LIMIT), atol=1e-6)
    # Interventions avoided adds nothing, since it follows from what the row shows.
    rows = rows.dropna(subset="interventions_avoided")
    gain = (rows["net_benefit"] - rows["treat_all"]) * (1 / rows["threshold"] - 1)
    np.testing.assert_allclose(rows["interventions_avoided"], gain, atol=1e-9)

    if seed == 5:
        safe["decision_curves"].loc[rounded, "net_benefit"] = exact["net_benefit"]
        assert reader.pinned(safe, 1e-4)


def survival_cohort(seed):
    rng = np.random.default_rng(seed)
    n = 700
    risk = rng.beta(2, 8, n)
    times = rng.exponential([20 / risk.mean() / 4, 300, 150], (n, 3))
    times[:, 0] *= risk.mean() / risk
    ended = np.column_stack([times, np.full(n, 11.0)])
    group = rng.choice(list("wxyz"), n, p=[0.5, 0.3, 0.17, 0.03])
    event = np.array([1, 2, 0, 0])[ended.argmin(axis=1)]
    return pd.DataFrame({"g": group, "p": risk, "t": ended.min(axis=1), "e": event})


def left_by_subtraction(groups, kinds=("n", "events", "competing", "censored")):
    """Each published count, and what each attribute's published groups leave of the total."""
    found = [groups[list(kinds)].to_numpy(float).ravel()]
    for _, own in groups.groupby(["model", "horizon"], dropna=False):
        own = own.set_index("attribute")[list(kinds)]
        rest = own.loc["overall"] - own.drop("overall").groupby("attribute").sum()
        found.append(rest.to_numpy(float).ravel())
    return np.concatenate(found)


def steps_through_time(tables):
    steps = []
    for kind in ("events", "competing", "censored", "at_risk"):
        totals = tables["groups"].query("attribute == 'overall'").get(kind, [])
        counts = np.concatenate([[0], tables["incidence"][kind], totals])
        steps.append(np.subtract.outer(counts, counts).ravel())
    return np.concatenate(steps)


@pytest.mark.parametrize("seed", range(2))
def test_no_small_count_follows_from_follow_up(seed, tmp_path):
    options = {"risk": "p", "time": "t", "event": "e", "by": "g", "threshold": 0.2}
    whole = qv.validate(survival_cohort(seed), **options, r_check=False)
    safe, naive = (on_disk(one, tmp_path) for one in (protect(whole), without_complements(whole)))
    for attack in (steps_through_time, steps_on_the_risk_scale):
        assert few(attack(naive)).any()
        assert not few(attack(safe)).any()
    assert few(left_by_subtraction(whole.groups)).any()
    assert not few(left_by_subtraction(safe["groups"])).any()
    # With little censoring, a step of the curve times n is close to the number of events.
    rises = safe["incidence"]["aalen_johansen"].dropna().diff().dropna() * 700
    assert len(rises) > 10
    assert not rises.between(0.5, LIMIT - 0.5).any()


@pytest.fixture(scope="module")
def equation_result():
    """Three exclusions of two people, rare levels and gaps, and two close horizons."""
    cohort = qv.simulate.cohort(2500, seed=3)
    cohort = cohort[cohort["townsend"].notna()].reset_index(drop=True)
    eligible = cohort.index[(cohort["statins"] == 0) & (cohort["cardiovascular_disease"] == 0)]
    cohort.loc[eligible[:2], "townsend"] = np.nan
    cohort.loc[eligible[2:5], "migraine"] = None
    by = ["sex", "ethnic_group", "smoking"]
    return qv.validate(cohort, "qrisk3", by=by, imputations=2, iterations=2, r_check=False)


def flow_counts(flow):
    """What is published, and whatever two published totals and the steps between them leave."""
    excluded, remaining = flow["excluded"].to_numpy(), flow["remaining"].to_numpy()
    rests = [
        remaining[first] - remaining[last] - np.nansum(excluded[first + 1 : last + 1])
        for first, last in combinations(range(len(flow)), 2)
    ]
    return np.concatenate([rests, excluded, flow["matching"], flow["matching"] - excluded])


def baseline_counts(tables):
    baseline, n = tables["baseline"], tables["groups"]["n"].iloc[0]
    found = [baseline["n"], baseline["missing"], tables["adjustments"]["n"]]
    levels = baseline[baseline["kind"].isin(["flag", "category"])]
    found += [n - levels["n"] / levels["before"], levels["before"] * n, levels["after"] * n]
    found += [levels["after"] * n - levels["n"], n - baseline.query("kind == 'number'")["n"]]
    for variable, rows in baseline.query("kind == 'category'").groupby("variable"):
        groups = tables["groups"][tables["groups"]["attribute"] == variable].set_index("group")
        known = rows.set_index("level")["n"].fillna(groups["n"])
        found.append([n - known.sum() - np.nan_to_num(rows["missing"].iloc[0])])
    summary, traces = tables["imputation_summary"], tables["imputation_traces"]
    found += [summary["n"], summary["count"], summary["n"] - summary["count"], traces["n"]]
    found += [n - summary["n"], (traces["n"] * traces["mean"])[traces["level"].notna()]]
    return np.concatenate(found)


def test_no_small_count_follows_from_the_flow_baseline_or_imputation(equation_result, tmp_path):
    safe = on_disk(protect(equation_result), tmp_path)
    naive = on_disk(without_complements(equation_result), tmp_path)
    assert few(flow_counts(naive["flow"])).any()
    assert not few(flow_counts(safe["flow"])).any()
    assert few(baseline_counts(naive)).any()
    assert not few(baseline_counts(safe)).any()
    assert not few(left_by_subtraction(safe["groups"])).any()
    assert not few(steps_on_the_risk_scale(safe)).any()
    assert safe["flow"]["remaining"].iloc[[0, -1]].notna().all()
    assert safe["baseline"]["n"].notna().mean() > 0.6


def test_no_small_count_follows_from_two_horizons(tmp_path):
    cohort = qv.simulate.cohort(3000, seed=2)
    by = ["sex", "age_group"]
    whole = qv.validate(
        cohort, "qstroke", horizon=[9, 10], by=by, complete_cases=True, r_check=False
    )

    def between(tables):
        groups = tables["groups"].set_index(["horizon", "model", "attribute", "group"])
        counts = groups[["events", "competing", "censored"]]
        gaps = (counts.loc[10] - counts.loc[9]).reset_index().assign(horizon=0)
        return left_by_subtraction(gaps, list(counts))

    safe = on_disk(protect(whole), tmp_path)
    assert few(between(whole.tables)).any()
    assert not few(between(safe)).any()
    assert not few(steps_through_time(safe)).any()


@pytest.mark.parametrize("gaps", [2, 25])
def test_no_small_count_follows_from_two_models_on_nearly_the_same_people(gaps, tmp_path):
    cohort = binary_cohort(2)
    cohort["q"] = (cohort["p"] * 1.2).mask(cohort.index < gaps)
    whole = qv.validate(cohort, risk=["p", "q"], event="y", by="a", threshold=0.05)

    def between(tables):
        keys = ["model", "attribute", "group"]
        metrics, comparison = tables["metrics"], tables["comparison"].assign(model="q")
        counts = pd.concat([tables["groups"], metrics, comparison]).groupby(keys)[["n", "events"]]
        counts = counts.first()
        risk = metrics.query("metric == 'observed_risk'").set_index(keys)["estimate"]
        assert (risk.notna() <= counts.notna().all(axis=1).reindex(risk.index)).all()
        gaps = (counts.loc["p"] - counts.loc["q"]).reset_index().assign(model="", horizon=0)
        flow = tables["flow"].query("model == 'q'")
        total = counts["n"]["p", "overall", "overall"]
        return [*left_by_subtraction(gaps, ["n", "events"]), *(total - flow["remaining"])]

    safe = on_disk(protect(whole), tmp_path)
    assert few(between(whole.tables)).any()
    assert not few(between(safe)).any()
    assert safe["metrics"].query("metric == 'auc'")["estimate"].notna().all()
    assert safe["groups"].query("model == 'p'")["events"].notna().all()
