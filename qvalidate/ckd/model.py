"""What the three estimators share: checked input, SHAP values and LIME."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from qvalidate import limits
from qvalidate.ckd import leakage
from qvalidate.ckd.columns import Table, load, respelled, select, typed_predictors
from qvalidate.ckd.preparation import Preparation
from qvalidate.cohort import Column
from qvalidate.errors import InputError

_REFERENCE_ROWS = 48
_LIME_SAMPLES = 2000
# Small enough for a network's layers to stay in the processor's cache.
_CELLS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Explanation:
    """SHAP values, a row a person and a column a predictor: base + a row's sum = output."""

    values: pd.DataFrame
    base: np.ndarray
    output: np.ndarray
    scale: str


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


class KidneyModel(ClassifierMixin, BaseEstimator):
    """A classifier that takes the raw table, missing values and text included.

    A subclass gives `probabilities`, `_output`, `_shap` and `scale`, all on prepared features.
    """

    seed: int
    preparation_: Preparation
    classes_: np.ndarray

    def predict_proba(self, X: Table) -> np.ndarray:
        """Each person's probability of each of `classes_`."""
        return self.probabilities(self.features(X))

    def predict(self, X: Table) -> np.ndarray:
        """Each person's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def explain(self, X: Table) -> Explanation:
        """SHAP values of the risk or, with tiers, of each person's predicted tier."""
        frame = load(X)
        explanation = self.explain_features(self.features(frame))
        explanation.values.index = frame.index
        return explanation

    def lime(self, X: Table) -> pd.DataFrame:
        """LIME weights of the output that `explain` explains, a row a person."""
        frame = load(X)
        return self.lime_features(self.features(frame)).set_axis(frame.index)

    def features(self, X: Table) -> np.ndarray:
        """The prepared matrix that the model sees."""
        table = self.typed(X)
        return self.preparation_.transform(table)

    def typed(self, X: Table) -> pd.DataFrame:
        """The columns that the model needs, read as they were in `fit`."""
        check_is_fitted(self)
        frame = respelled(load(X), self.kinds_)
        return select(frame, [Column(name, kind) for name, kind in self.kinds_.items()])

    def blocks(self) -> dict[str, np.ndarray]:
        return self.preparation_.blocks()

    def explain_features(self, features: np.ndarray, which: int | None = None) -> Explanation:
        """`which` is the position of the output to explain; by default each person's largest."""
        outputs = self._output(features)
        people = np.arange(len(features))
        chosen = outputs.argmax(axis=1) if which is None else np.full(len(people), which)
        values, base = self._shap(features)
        return Explanation(
            self._by_predictor(values[people, :, chosen]),
            base[chosen].astype(float),
            outputs[people, chosen],
            self.scale(),
        )

    def lime_features(self, features: np.ndarray, which: int | None = None) -> pd.DataFrame:
        from lime.lime_tabular import LimeTabularExplainer

        few = [at for at, column in enumerate(self.reference_.T) if len(np.unique(column)) <= 6]
        weights = np.zeros(features.shape)
        for row, person in zip(weights, features, strict=True):
            chosen = self._output(person[None]).argmax() if which is None else which
            # A fresh explainer, so that a person's weights do not depend on who came before.
            explainer = LimeTabularExplainer(
                self.reference_,
                mode="regression",
                categorical_features=few,
                feature_selection="none",
                random_state=self.seed,
            )
            fit = explainer.explain_instance(
                person,
                lambda rows, chosen=chosen: self._output(rows)[:, chosen],
                num_samples=_LIME_SAMPLES,
            )
            for position, weight in fit.local_exp[1]:
                row[position] = weight
        return self._by_predictor(weights)

    def _by_predictor(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({name: values[:, at].sum(axis=1) for name, at in self.blocks().items()})

    def _begin_fit(self, frame: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, np.ndarray]:
        """Type the predictors, less identifiers and follow-up times, and code the classes."""
        limits.check_count("seed", self.seed, 0, limits.MAX_CKD_SEED)
        if np.shape(y) != (len(frame),) or pd.Series(y).isna().any():
            raise InputError("y must hold one known class for each row of X.")
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        self.feature_names_in_ = frame.columns.to_numpy(object)
        self.n_features_in_ = frame.shape[1]
        table = typed_predictors(frame[[n for n in frame if not leakage.leak(frame[n])]])
        self.kinds_: dict[str, Any] = {
            name: "attribute" if table[name].dtype == "category" else "number" for name in table
        }
        return table, codes

    def _keep_reference(self, features: np.ndarray) -> None:
        """Keep each predictor's quantiles, shuffled apart so that no row is anyone's."""
        rng = np.random.default_rng(self.seed)
        ranks = ((np.arange(_REFERENCE_ROWS) + 0.5) * len(features) / _REFERENCE_ROWS).astype(int)
        self.reference_ = np.empty((_REFERENCE_ROWS, features.shape[1]))
        for block in self.blocks().values():
            rows = np.lexsort(features[:, block].T)[rng.permutation(ranks)]
            self.reference_[:, block] = features[np.ix_(rows, block)]

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _output(self, features: np.ndarray) -> np.ndarray:
        """What is explained: one column, or one for each tier."""
        raise NotImplementedError

    def _shap(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = list(self.blocks().values())
        return permutation_shap(self._output, features, self.reference_, blocks)

    def scale(self) -> str:
        return "log-odds"
