"""Fill each gap once with the best guess from the person's other predictors, as a clinic would."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from qvalidate.imputation.result import Imputations
from qvalidate.imputation.terms import Variable

# Keeps the covariance invertible, since a category's indicators sum to one.
_RIDGE = 1e-6


def best_guesses(imputations: Imputations) -> pd.DataFrame:
    """The table with numbers' conditional means and categories' likeliest levels in its gaps.

    `imputations`, made without the outcome, give the predictors' means and covariance. From those
    come a linear regression, or a linear discriminant, on whatever each person has.
    """
    terms = imputations.terms
    filled = imputations[0]
    if not terms.targets:
        return filled
    variables = terms.varying
    widths = [max(len(variable.levels), 1) for variable in variables]
    own = [np.arange(*ends) for ends in pairwise(np.cumsum([0, *widths]))]
    columns = np.hstack([_encode(variable) for variable in variables])
    by_name = {variable.name: places for variable, places in zip(variables, own, strict=True)}
    mean, covariance = _moments(columns, by_name, imputations)

    gaps = pd.DataFrame({at: variable.gaps for at, variable in enumerate(variables)})
    guesses = {target.name: np.zeros(terms.size) for target in terms.targets}
    for rows in gaps.groupby(list(gaps)).indices.values():
        lacks = gaps.iloc[rows[0]].to_numpy()
        known = np.flatnonzero(~lacks.repeat(widths))
        centred = columns[np.ix_(rows, known)] - mean[known]
        among = covariance[np.ix_(known, known)] + _RIDGE * np.eye(len(known))
        for at in np.flatnonzero(lacks):
            guess = _likeliest if variables[at].levels else _conditional_mean
            between = covariance[np.ix_(known, own[at])]
            guesses[variables[at].name][rows] = guess(centred, among, between, mean[own[at]])

    for target in terms.targets:
        column = filled[target.name].array.copy()
        guessed = guesses[target.name][target.recipients]
        if target.levels:
            column[target.recipients] = column[target.examples()[guessed.astype(int)]]
        else:
            seen = target.values[target.observed]
            guessed = seen.mean() + seen.std() * guessed
            column[target.recipients] = guessed.clip(seen.min(), seen.max())
        filled[target.name] = column
    return filled


def _encode(variable: Variable) -> np.ndarray:
    if not variable.levels:
        return variable.standardised().astype(np.float32)[:, None]
    levels = np.where(variable.observed, variable.values, -1)
    return (levels[:, None] == np.arange(len(variable.levels))).astype(np.float32)


def _moments(
    columns: np.ndarray, own: Mapping[str, np.ndarray], imputations: Imputations
) -> tuple[np.ndarray, np.ndarray]:
    means, products = [], []
    for chain in imputations.chains:
        completed = columns.astype(float)
        for target in imputations.terms.targets:
            lent = columns[np.ix_(chain.lenders[target.name], own[target.name])]
            completed[np.ix_(target.recipients, own[target.name])] = lent
        means.append(completed.mean(axis=0))
        products.append(completed.T @ completed / len(completed))
    mean = np.mean(means, axis=0)
    return mean, np.mean(products, axis=0) - np.outer(mean, mean)


def _conditional_mean(
    centred: np.ndarray, among: np.ndarray, between: np.ndarray, mean: np.ndarray
) -> np.ndarray:
    return mean[0] + centred @ np.linalg.solve(among, between[:, 0])


def _likeliest(
    centred: np.ndarray, among: np.ndarray, between: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    centres = between / shares
    slopes = np.linalg.solve(among - between @ centres.T, centres)
    return np.argmax(centred @ slopes - (centres * slopes).sum(axis=0) / 2 + np.log(shares), axis=1)
