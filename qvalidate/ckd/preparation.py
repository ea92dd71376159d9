"""The one preparation pipeline. Everything that it learns comes from the rows given to `fit`."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.preprocessing import KBinsDiscretizer

from qvalidate.ckd import hints
from qvalidate.ckd.clinical import ALBUMINURIA, DIPSTICK, RED_CELL_UNIT, RED_CELLS, on_scale
from qvalidate.ckd.unseen import is_unseen, plain_labels, unseen_problem
from qvalidate.errors import InputError, Refusal, raise_problems

_LOG_OF_ZERO_AT = 0.01
_BINS = 5
_RED_CELL_DIVISORS = {"hp": 1, "hpf": 1, "ul": 10, "\N{GREEK SMALL LETTER MU}l": 10}


def red_cells_per_field(counts: np.ndarray, units: pd.Series) -> np.ndarray:
    """Red cells per high-power field. A count above 0 with no unit is missing."""
    written = units.astype("string").str.casefold().str.strip(" /")
    divisors = written.map(_RED_CELL_DIVISORS).to_numpy(float, na_value=np.nan)
    if (unknown := np.isnan(divisors) & written.notna().to_numpy()).any():
        raise Refusal(
            f"Column '{RED_CELL_UNIT}' must hold 'HP' or 'µL', but holds "
            f"{hints.counted(units[unknown])}.",
            {"Put what each means for UNIT": hints.recode(units[unknown], "UNIT")},
        )
    return np.where(counts == 0, 0, counts / divisors)


def _moments(values: np.ndarray) -> np.ndarray:
    """Each column's mean and SD over its known values; 0 and 1 where there are too few."""
    known = np.ma.masked_invalid(values)
    spread = known.std(axis=0).filled(0)
    varies = known.max(axis=0).filled(0) > known.min(axis=0).filled(0)
    return np.array([known.mean(axis=0).filled(0), np.where(varies, spread, 1)])


@hints.estimator
class Preparation(TransformerMixin, BaseEstimator):
    """Turn a table into a complete matrix: encode, take logs, scale, impute, bin.

    Text is one-hot encoded, except ACR bands and dipstick grades, which keep their order. A label
    that `fit` never saw is refused. Red cells per microlitre become cells per field.

    Parameters
    ----------
    imputer : {"chained", "neighbours"}
        Chained equations; or the most frequent category and the mean of the five nearest
        neighbours. Only "neighbours" keeps the training rows.
    log : list of str
        Columns to take the log of, with 0 read as 0.01.
    bins : list of str
        Columns that also get a k-means bin, cut midway between centres.
    source : str, optional
        A column that is no predictor, within whose levels numbers are z-scored.

    Examples
    --------
    >>> import pandas as pd
    >>> from qvalidate import ckd
    >>> table = pd.DataFrame({"age": [40, 60], "ACR": ["<30", "30-300"]})
    >>> ckd.Preparation().fit_transform(table).tolist()
    [[-1.0, 0.0], [1.0, 1.0]]
    """

    imputer: str = "chained"
    log: Sequence[str] = ()
    bins: Sequence[str] = ()
    source: str | None = None

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: pd.DataFrame, y: object = None) -> np.ndarray:
        if self.imputer not in ("chained", "neighbours"):
            raise InputError(f"imputer must be 'chained' or 'neighbours'; got {self.imputer!r}.")
        self._learn_columns(X)
        values = self._encode(X)
        self.is_number_ = np.array(
            [
                name not in self.levels_ and not np.isin(column[~np.isnan(column)], (0, 1)).all()
                for name, column in zip(self.origins_, values.T, strict=True)
            ]
        )
        self.range_ = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        self.moments_ = {"": _moments(values[:, self.is_number_])}
        if self.source is not None:
            sources = plain_labels(X[self.source])
            for name, count in zip(*np.unique(sources, return_counts=True), strict=True):
                # A handful of rows gives a useless mean and SD; those use everyone's.
                if name and count >= 30:
                    self.moments_[str(name)] = _moments(values[sources == name][:, self.is_number_])
        values = self._fit_imputer(self._scale(values, X))
        self._fit_bins(values)
        return self._add_bins(values)

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        raise_problems(self.unseen_problems(X))
        return self.transform_held_out(X)

    def transform_held_out(self, X: pd.DataFrame) -> np.ndarray:
        """Prepare other rows of the training table. A label too rare to be seen is imputed."""
        values = self._scale(self._encode(X), X)
        if (gaps := np.isnan(values)).any():
            incomplete = gaps.any(axis=1)
            # The chained imputer takes a short cut if every cell is empty, so one row never is.
            rows = np.vstack([self._fill_modes(values[incomplete]), np.zeros(values.shape[1])])
            filled = self._settle_categories(self.imputer_.transform(rows)[:-1])
            values[gaps] = filled[gaps[incomplete]]
        return self._add_bins(values)

    def unseen_problems(self, X: pd.DataFrame) -> list[str]:
        """A sentence for each predictor with labels that `fit` never saw."""
        problems = []
        for name, levels in self.levels_.items():
            unseen = is_unseen(X[name], levels)
            if name in self.scales_:
                unseen &= np.isnan(on_scale(X[name], self.scales_[name]))
            if unseen.any():
                problems.append(unseen_problem(X[name][unseen], levels))
        return problems

    def blocks(self) -> dict[str, np.ndarray]:
        """For each predictor, the positions of the matrix columns made from it."""
        origins = np.array([*self.origins_, *(self.origins_[i] for i, _ in self.cuts_)])
        return {name: np.flatnonzero(origins == name) for name in self.predictors_}

    def means(self) -> dict[str, float]:
        """The mean in `fit` of each number, in the order of the columns of `moments_`."""
        numbers = np.array(self.origins_)[self.is_number_]
        return dict(zip(numbers.tolist(), self.moments_[""][0], strict=True))

    def imputed_and_outside(self, X: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """For each cell: is it imputed, and is it outside the range seen in `fit`?"""
        values = self._encode(X)
        outside = (values < self.range_[0]) | (values > self.range_[1])
        first = [self.origins_.index(name) for name in self.predictors_]
        return (
            pd.DataFrame(np.isnan(values[:, first]), X.index, self.predictors_),
            pd.DataFrame(outside[:, first], X.index, self.predictors_),
        )

    def _learn_columns(self, X: pd.DataFrame) -> None:
        self.has_units_ = RED_CELLS in X and RED_CELL_UNIT in X
        aside = {self.source, RED_CELL_UNIT if self.has_units_ else None}
        self.predictors_ = [name for name in X if name not in aside]
        self.levels_: dict[str, list[str]] = {}
        self.scales_: dict[str, dict[str, int]] = {}
        self.origins_: list[str] = []
        for name in self.predictors_:
            width = 1
            if not pd.api.types.is_numeric_dtype(X[name]):
                levels = sorted(set(plain_labels(X[name]).tolist()) - {""})
                self.levels_[name] = levels
                for scale in (ALBUMINURIA, DIPSTICK):
                    if levels and not np.isnan(on_scale(pd.Series(levels), scale)).any():
                        self.scales_[name] = scale
                if name not in self.scales_ and len(levels) > 2:
                    width = len(levels)
            self.origins_ += [name] * width

    def _encode(self, X: pd.DataFrame) -> np.ndarray:
        return np.column_stack([self._encode_column(X, name) for name in self.predictors_])

    def _encode_column(self, X: pd.DataFrame, name: str) -> np.ndarray:
        if name in self.scales_:
            return on_scale(X[name], self.scales_[name])
        if name in self.levels_:
            levels = self.levels_[name]
            matches = plain_labels(X[name])[:, None] == np.array(levels, str)
            known = matches.any(axis=1, keepdims=True)
            return np.where(known, matches if len(levels) > 2 else ~matches[:, :1], np.nan)
        values = X[name].to_numpy(float, na_value=np.nan)
        if name == RED_CELLS and self.has_units_:
            values = red_cells_per_field(values, X[RED_CELL_UNIT])
        if name in self.log:
            if (values < 0).any():
                raise InputError(f"Column '{name}' has negative values. Leave unknown ones empty.")
            return np.log(np.where(values == 0, _LOG_OF_ZERO_AT, values))
        return values

    def _scale(self, values: np.ndarray, X: pd.DataFrame) -> np.ndarray:
        which = np.zeros(len(values), int)
        if self.source is not None:
            which = pd.Index(self.moments_).get_indexer(plain_labels(X[self.source])).clip(0)
        moments = np.array(list(self.moments_.values()))
        numbers = values[:, self.is_number_]
        values[:, self.is_number_] = (numbers - moments[which, 0]) / moments[which, 1]
        return values

    def _category_blocks(self) -> list[np.ndarray]:
        origins = np.array(self.origins_)
        return [np.flatnonzero(origins == name) for name in np.unique(origins[~self.is_number_])]

    def _fit_imputer(self, values: np.ndarray) -> np.ndarray:
        self.modes_ = np.full(values.shape[1], np.nan)
        if self.imputer == "neighbours":
            for block in self._category_blocks():
                known = values[~np.isnan(values[:, block[0]])][:, block]
                if len(known):
                    levels, counts = np.unique(known, axis=0, return_counts=True)
                    self.modes_[block] = levels[counts.argmax()]
            self.imputer_ = KNNImputer(n_neighbors=5, keep_empty_features=True)
        else:
            # The margin keeps the bounds apart for a constant column, as the imputer demands.
            self.imputer_ = IterativeImputer(
                max_iter=5,
                skip_complete=True,
                keep_empty_features=True,
                min_value=np.nan_to_num(np.fmin.reduce(values)),
                max_value=np.nan_to_num(np.fmax.reduce(values)) + 1e-9,
            )
        with warnings.catch_warnings():
            # Chained equations run a fixed number of rounds here.
            warnings.simplefilter("ignore", ConvergenceWarning)
            return self._settle_categories(self.imputer_.fit_transform(self._fill_modes(values)))

    def _fill_modes(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), self.modes_, values)

    def _settle_categories(self, values: np.ndarray) -> np.ndarray:
        """Replace each imputed mixture of levels by its likeliest level."""
        for block in self._category_blocks():
            if len(block) == 1:
                values[:, block] = values[:, block].round()
            else:
                values[:, block] = np.eye(len(block))[values[:, block].argmax(axis=1)]
        return values

    def _fit_bins(self, values: np.ndarray) -> None:
        self.cuts_: list[tuple[int, np.ndarray]] = []
        for position, name in enumerate(self.origins_):
            if name in self.bins and len(np.unique(values[:, position])) > 2 * _BINS:
                binner = KBinsDiscretizer(_BINS, strategy="kmeans", subsample=None)
                self.cuts_.append((position, binner.fit(values[:, [position]]).bin_edges_[0][1:-1]))

    def _add_bins(self, values: np.ndarray) -> np.ndarray:
        bins = [np.digitize(values[:, position], cuts) for position, cuts in self.cuts_]
        return np.column_stack([values, *bins])
