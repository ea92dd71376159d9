"""Cross-product matrices and their Cholesky factors, in time linear in the number of groups.

Nobody is in two groups of one attribute, so the columns of the attribute with the most groups
have a block-diagonal cross-product. They come first and are eliminated block by block.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

# A prior this tight holds a coefficient at zero, which sets its column aside.
EXCLUDED = 1e30
# A column is redundant if earlier ones leave less than this share of its sum of squares.
_REDUNDANT = 1e-5


class Gram(NamedTuple):
    """A symmetric matrix whose leading columns are block-diagonal."""

    blocks: np.ndarray  # groups x width x width
    rest: np.ndarray  # the remaining rows, whole

    @property
    def leading(self) -> int:
        return self.rest.shape[1] - self.rest.shape[0]

    def diagonal(self) -> np.ndarray:
        return np.append(self.blocks.diagonal(axis1=1, axis2=2), self.rest.diagonal(self.leading))

    def first(self, columns: int) -> "Gram":
        return Gram(self.blocks, self.rest[: columns - self.leading, :columns])


def screened_cholesky(matrix: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower factor with redundant columns excluded, and the mask of those columns."""
    lower = np.zeros_like(matrix)
    redundant = np.zeros(len(matrix), bool)
    for column in range(len(matrix)):
        left = matrix[column:, column] - lower[column:, :column] @ lower[column, :column]
        if left[0] > _REDUNDANT * max(scale[column], 1.0):
            lower[column:, column] = left / np.sqrt(left[0])
        else:
            redundant[column] = True
            lower[column, column] = np.sqrt(EXCLUDED)
    return lower, redundant


class Precision:
    """The factor L of `gram` plus a diagonal prior, so that L L' is a posterior precision."""

    def __init__(self, gram: Gram, prior: np.ndarray, *, screen: bool = False) -> None:
        groups, width, _ = gram.blocks.shape
        self._leading = leading = gram.leading
        blocks = gram.blocks + prior[:leading].reshape(groups, width, 1) * np.eye(width)
        self._inverse_blocks = np.linalg.inv(np.linalg.cholesky(blocks))
        self._side = self._by_block(self._inverse_blocks, gram.rest[:, :leading].T)
        rest = gram.rest[:, leading:] + np.diag(prior[leading:]) - self._side.T @ self._side
        self.redundant = np.zeros(len(prior), bool)
        if screen:
            scale = gram.diagonal()[leading:]
            self._lower, self.redundant[leading:] = screened_cholesky(rest, scale)
        else:
            self._lower = cholesky(rest, lower=True, check_finite=False)

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """The inverse of L times `values`."""
        head = self._by_block(self._inverse_blocks, values[: self._leading])
        left = values[self._leading :] - self._side.T @ head
        tail = solve_triangular(self._lower, left, lower=True, check_finite=False)
        return np.concatenate([head, tail])

    def colour(self, values: np.ndarray) -> np.ndarray:
        """The inverse of L' times `values`: standard normal noise becomes a posterior draw."""
        tail = solve_triangular(
            self._lower, values[self._leading :], lower=True, trans="T", check_finite=False
        )
        left = values[: self._leading] - self._side @ tail
        return np.concatenate([self._by_block(self._inverse_blocks.mT, left), tail])

    def solve(self, values: np.ndarray) -> np.ndarray:
        return self.colour(self.whiten(values))

    @staticmethod
    def _by_block(blocks: np.ndarray, values: np.ndarray) -> np.ndarray:
        return (blocks @ values.reshape(*blocks.shape[:2], -1)).reshape(values.shape)
