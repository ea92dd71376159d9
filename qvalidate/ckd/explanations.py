"""Explanations that describe groups of people, so that a report can hold them."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from qvalidate.ckd.model import KidneyModel

_EXPLAINED = 500
_COMPARED = 30
_TOP = 5
_BANDS = 5
# Even with no protection, a report describes no fewer people than this.
FEWEST = 5


def some_rows(count: int, most: int, seed: int) -> np.ndarray:
    """A seeded choice of at most `most` positions, in random order."""
    return np.random.default_rng(seed).permutation(count)[:most]


def bootstrap_interval(values: np.ndarray, seed: int) -> tuple[float, float]:
    """The 95% percentile interval of the mean."""
    means = np.random.default_rng(seed).choice(values, (2000, len(values))).mean(axis=1)
    return float(np.quantile(means, 0.025)), float(np.quantile(means, 0.975))


def agreement(shap: np.ndarray, lime: np.ndarray, seed: int) -> pd.DataFrame:
    """How far SHAP and LIME agree about one person, as a mean over people; 1 is fully."""
    used = (np.ptp(np.abs(shap), axis=1) > 1e-12) & (np.ptp(np.abs(lime), axis=1) > 1e-12)
    shap, lime = shap[used], lime[used]
    ranks = [rankdata(-np.abs(values), axis=1) for values in (shap, lime)]
    top = min(_TOP, shap.shape[1])
    leading = [rank.argsort(axis=1, kind="stable").argsort(axis=1) < top for rank in ranks]
    measures = {
        "rank_correlation": [np.corrcoef(a, b)[0, 1] for a, b in zip(*ranks, strict=True)],
        "top_five_overlap": (leading[0] & leading[1]).sum(axis=1) / top,
        "top_five_same_sign": (leading[0] & (shap * lime > 0)).sum(axis=1) / top,
    }
    rows = [
        (name, np.mean(values), *bootstrap_interval(np.asarray(values), seed), len(values))
        for name, values in measures.items()
        if len(values)
    ]
    return pd.DataFrame(rows, columns=["measure", "estimate", "lower", "upper", "n"])


def _bands(column: pd.Series) -> pd.Series:
    """Each person's category, or the fifth (or larger part) that their value falls in."""
    if column.dtype == "category" or column.nunique() <= 2:
        return column.astype("category")
    parts = int(np.clip(column.count() // FEWEST, 1, _BANDS))
    # Ranks keep tied values together, and the labels give away nobody's value.
    part = np.ceil(column.rank() / (column.count() + 1) * parts)
    return part.map(lambda at: f"{at:.0f} of {parts}", na_action="ignore").astype("category")


def summary(table: pd.DataFrame, shap: pd.DataFrame) -> pd.DataFrame:
    """The mean SHAP value in each band of each predictor: a beeswarm without the individuals."""
    parts = []
    for name in shap:
        bands = _bands(table[name].reset_index(drop=True))
        means = shap[name].groupby(bands, observed=True).agg(n="size", mean_shap="mean")
        means["position"] = np.linspace(0, 1, len(means))
        parts.append(means[means["n"] >= FEWEST].rename_axis("band").reset_index())
        parts[-1].insert(0, "predictor", name)
    return pd.concat([part.astype({"band": str}) for part in parts], ignore_index=True)


def _average_profile(features: np.ndarray, everyone: np.ndarray) -> np.ndarray:
    """The mean of each number, and the commonest value of each category."""
    profile = features.mean(axis=0)
    for at, column in enumerate(everyone.T):
        if len(np.unique(column)) <= 6:
            values, counts = np.unique(features[:, at], return_counts=True)
            profile[at] = values[counts.argmax()]
    return profile


def explain_groups(model: KidneyModel, frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Tables of SHAP and LIME for the risk, or for the highest tier, over groups."""
    table = model.read(frame.iloc[some_rows(len(frame), _EXPLAINED, model.seed)])
    features = model.encode(table)
    explanation = model.explain_features(features, which=-1)
    shap = explanation.values
    importance = shap.abs().mean().sort_values(ascending=False, kind="stable")
    lime = model.lime_features(features[:_COMPARED], which=-1)

    size = max(len(table) // _BANDS, FEWEST)
    order = np.argsort(explanation.output, kind="stable")
    members = {"highest risk": order[-size:], "lowest risk": order[:size]}
    profiles = np.array([_average_profile(features[rows], features) for rows in members.values()])
    typical = model.explain_features(profiles, which=-1)
    weights = model.lime_features(profiles, which=-1)
    profile_rows = [
        (title, name, typical.values.at[at, name], weights.at[at, name], typical.base[at], size)
        for at, title in enumerate(members)
        for name in importance.index
    ]
    return {
        "shap_importance": pd.DataFrame(
            {"predictor": importance.index, "mean_abs_shap": importance.array, "n": len(table)}
        ),
        "shap_summary": summary(table, shap[importance.index]),
        "profiles": pd.DataFrame(
            profile_rows, columns=["profile", "predictor", "shap", "lime", "base", "n"]
        ),
        "shap_lime_agreement": agreement(shap[:_COMPARED].to_numpy(), lime.to_numpy(), model.seed),
    }
