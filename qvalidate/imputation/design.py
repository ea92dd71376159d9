"""The design matrix, held so that its many indicator columns cost almost nothing.

Its columns are the coded ones (factors and their interactions), the other complete ones, then
the incomplete ones. Only the last differ between chains, so each chain passes its own as
`filled`. Dense arrays are columns x people, in single precision.
"""

from dataclasses import dataclass
from itertools import pairwise
from math import isqrt, prod

import numpy as np
from scipy import sparse

from qvalidate.imputation.precision import Gram
from qvalidate.imputation.terms import Factor, Terms, Variable

# Working arrays for this many people stay in the processor's cache.
_BLOCK = 32_768


@dataclass(frozen=True)
class Rows:
    """Some people's complete columns. The coded ones are `cells @ meaning`.

    A cell is one combination of several factors' levels, so a person has a few entries however
    many attributes there are.
    """

    index: slice | np.ndarray
    cells: sparse.csr_array
    meaning: sparse.csr_array
    dense: np.ndarray

    def take(self, index: slice | np.ndarray) -> "Rows":
        return Rows(index, self.cells[index], self.meaning, columns_at(self.dense, index))

    def predict(self, filled: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """X B, transposed, for a matrix of coefficients."""
        coded, dense, own = self._split(coefficients)
        result = dense.T @ self.dense
        result += own.T @ filled
        result += (self.cells @ (self.meaning @ coded)).T
        return result

    def score(self, filled: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """X b, with equal results for equal rows. BLAS rounds its last few rows differently."""
        coded, dense, own = self._split(coefficients)
        result = self.cells @ (self.meaning @ coded)
        result += np.einsum("c,cp->p", dense, self.dense)
        result += np.einsum("c,cp->p", own, filled)
        return result

    def cross(self, filled: np.ndarray, values: np.ndarray) -> np.ndarray:
        """X' V, in the precision of `values`, which holds V transposed."""
        coded = self.meaning.T @ (self.cells.T @ values.T)
        return np.concatenate([coded, self.dense @ values.T, filled @ values.T], dtype=float)

    def _split(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        single = coefficients.astype(np.float32)
        coded = self.meaning.shape[1]
        fixed = coded + len(self.dense)
        return single[:coded], single[coded:fixed], single[fixed:]


def columns_at(columns: np.ndarray, index: slice | np.ndarray) -> np.ndarray:
    return columns[:, index] if isinstance(index, slice) else columns.take(index, axis=1)


class Design:
    """People are reordered so that those with nothing to impute come first."""

    def __init__(self, terms: Terms) -> None:
        incomplete = np.zeros(terms.size, bool)
        for target in terms.targets:
            incomplete[target.recipients] = True
        self.order = np.argsort(incomplete, kind="stable")
        self.position = np.empty_like(self.order)
        self.position[self.order] = np.arange(terms.size)
        self.names: list[str] = []

        multipliers = {"": np.ones(terms.size, np.float32), **terms.outcome}
        self.factors = self._lay_out_factors(terms, list(multipliers))
        cells, meaning = self._code(np.array([m[self.order] for m in multipliers.values()]))

        self.names += terms.competing
        dense = [column[None, self.order] for column in terms.competing.values()]
        dense += [self._encode(v) for v in terms.complete]
        self.fixed = len(self.names)
        self.rows = Rows(slice(None), cells, meaning, _stack(dense, terms.size))

        own = [self._encode(target) for target in terms.targets]
        edges = np.cumsum([0, *map(len, own)])
        self.own = [slice(start, stop) for start, stop in pairwise(edges)]
        self.unfilled = _stack(own, terms.size)

        settled = terms.size - int(incomplete.sum())
        self.settled = [self.rows.take(part) for part in blocks(0, settled)]
        self.changing = [self.rows.take(part) for part in blocks(settled, terms.size)]

    def gram(self, rows: Rows, filled: np.ndarray, weights: np.ndarray) -> Gram:
        """X' W X, in the precision of `weights`."""
        cells, meaning = rows.cells, rows.meaning
        data = cells.data * np.repeat(weights, np.diff(cells.indptr))
        weighted = sparse.csr_array((data, cells.indices, cells.indptr), shape=cells.shape)
        coded = (meaning.T @ ((cells.T.tocsr() @ weighted).astype(float) @ meaning)).tocsr()

        slab = np.zeros((len(self.names), len(rows.dense) + len(filled)))
        for part in blocks(0, len(weights)):
            block = rows.take(part)
            values = np.concatenate([block.dense, filled[:, part]]) * weights[part]
            slab += block.cross(filled[:, part], values)

        lead = self.factors[0][1]
        width = lead.shape[1]
        diagonal = coded[lead.repeat(width, axis=1).ravel(), np.tile(lead, width).ravel()]
        upper = np.hstack([coded[lead.size :].toarray(), slab[lead.size : coded.shape[0]]])
        return Gram(diagonal.reshape(-1, width, width), np.vstack([upper, slab.T]))

    def _lay_out_factors(self, terms: Terms, multipliers: list[str]) -> list:
        """Each factor with its columns, as levels x multipliers. One level makes the intercept."""
        factors = sorted(terms.factors, key=lambda factor: -len(factor.levels))
        everyone = Factor("", np.zeros(terms.size, np.int8), ("",), interacts=True)
        factors.insert(1, everyone)
        laid_out = []
        for factor in factors:
            used = multipliers if factor.interacts else multipliers[:1]
            columns = len(self.names) + np.arange(len(factor.levels) * len(used))
            laid_out.append((factor, columns.reshape(-1, len(used))))
            if factor is everyone:
                self.intercept = int(columns[0])
                self.names += ["intercept", *used[1:]]
            else:
                self.names += [
                    f"{factor.name} = {level}" + (f" x {multiplier}" if multiplier else "")
                    for level in factor.levels
                    for multiplier in used
                ]
        return laid_out

    def _code(self, multipliers: np.ndarray) -> tuple[sparse.csr_array, sparse.csr_array]:
        size = len(self.order)
        entries, values, cell_of, column_of = [], [], [], []
        cell_count = 0
        for bundle in _bundles(self.factors, limit=isqrt(size)):
            shape = [len(factor.levels) for factor, _ in bundle]
            cell = np.ravel_multi_index([factor.codes for factor, _ in bundle], shape)
            cell = cell.astype(np.int32)[self.order]
            levels = np.unravel_index(np.arange(prod(shape)), shape)
            for term in range(max(columns.shape[1] for _, columns in bundle)):
                entries.append(cell + cell_count)
                values.append(multipliers[term])
                for (_, columns), level in zip(bundle, levels, strict=True):
                    if term < columns.shape[1]:
                        cell_of.append(cell_count + np.arange(prod(shape)))
                        column_of.append(columns[level, term])
                cell_count += prod(shape)
        starts = np.arange(size + 1) * len(entries)
        starts = starts.astype(sparse.get_index_dtype(maxval=starts[-1]))
        cells = sparse.csr_array(
            (np.stack(values, axis=1).ravel(), np.stack(entries, axis=1).ravel(), starts),
            shape=(size, cell_count),
        )
        cells.eliminate_zeros()
        where = np.concatenate(cell_of).astype(np.int32), np.concatenate(column_of).astype(np.int32)
        meaning = sparse.csr_array(
            (np.ones(len(where[0]), np.float32), where), shape=(cell_count, len(self.names))
        )
        return cells, meaning

    def _encode(self, variable: Variable) -> np.ndarray:
        """Name and return a variable's columns, which are 0 where it was not observed."""
        if not variable.levels:
            self.names.append(variable.name)
            return variable.standardised().astype(np.float32)[None, self.order]
        others = variable.classes()[1:]
        if len(others) == 1:
            self.names.append(variable.name)
        else:
            self.names += [f"{variable.name} = {variable.levels[level]}" for level in others]
        return np.where(variable.observed, variable.values, -1)[self.order] == others[:, None]


def blocks(start: int, stop: int) -> list[slice]:
    return [slice(first, min(first + _BLOCK, stop)) for first in range(start, stop, _BLOCK)]


def _stack(columns: list[np.ndarray], size: int) -> np.ndarray:
    return np.concatenate([np.empty((0, size)), *columns], dtype=np.float32)


def _bundles(factors: list, limit: int) -> list[list]:
    """Pack factors into bundles of at most `limit` combinations of levels."""
    bundles: list[list] = []
    for factor, columns in factors:
        for bundle in bundles:
            combinations = prod(len(member.levels) for member, _ in bundle)
            if combinations * len(factor.levels) <= max(limit, combinations):
                bundle.append((factor, columns))
                break
        else:
            bundles.append([(factor, columns)])
    return bundles
