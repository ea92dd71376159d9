"""Shapley values of trees, and of any other function."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

# Small enough for a network's layers to stay in the processor's cache.
_CELLS_AT_ONCE = 50_000


def tree_explainer(trees: Any) -> Any:
    with warnings.catch_warnings():
        # shap's plotting code, which is not used here, warns as it is imported.
        warnings.simplefilter("ignore")
        import shap
    return shap.TreeExplainer(trees)


def tree_shap(trees: Any, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Exact SHAP values (person, feature, output) and each output's base value."""
    explainer = tree_explainer(trees)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "LightGBM binary classifier")
        values = explainer.shap_values(features, check_additivity=False)
    return np.atleast_3d(values).astype(float), np.atleast_1d(explainer.expected_value)


def permutation_shap(
    output: Callable[[np.ndarray], np.ndarray],
    features: np.ndarray,
    reference: np.ndarray,
    blocks: list[np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Shapley values of any function, in the shapes of `tree_shap`.

    From each reference row, the blocks of features are switched to the person's in a random order
    and in its reverse. The values always add up, and are exact up to pairwise interactions.
    shap's own sampler takes one person at a time and compiles for seconds first.
    """
    rng = np.random.default_rng(0)
    turns = np.array([rng.permutation(len(blocks)) for _ in reference])
    turns = np.concatenate([turns, len(blocks) - 1 - turns])
    switched = np.zeros((len(turns), len(blocks) + 1, features.shape[1]), bool)
    for turn, block in zip(turns.T, blocks, strict=True):
        switched[:, :, block] = (np.arange(len(blocks) + 1) > turn[:, None])[:, :, None]
    starts = np.tile(reference, (2, 1))[:, None, :]
    values = np.zeros((*features.shape, 1))
    at_once = max(1, _CELLS_AT_ONCE // switched.size)
    for start in range(0, len(features), at_once):
        rows = slice(start, start + at_once)
        paths = np.where(switched, features[rows, None, None, :], starts)
        gains = np.diff(output(paths.reshape(-1, paths.shape[-1])).reshape(paths.shape[:-1]))
        shares = np.take_along_axis(gains, turns[None], axis=2).mean(axis=1)
        values[rows, [block[0] for block in blocks], 0] = shares
    return values, np.atleast_1d(output(reference).mean())
