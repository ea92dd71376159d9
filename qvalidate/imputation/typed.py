"""Impute a table whose columns have already been checked and typed."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from qvalidate import rbridge
from qvalidate.errors import InputError
from qvalidate.imputation.chains import run_chains
from qvalidate.imputation.mice import run_mice
from qvalidate.imputation.result import Imputations
from qvalidate.imputation.terms import Chain, Terms, collect_terms
from qvalidate.limits import MAX_IMPUTATIONS, MAX_ITERATIONS, check_count
from qvalidate.parallel import worker_count


def impute_typed(
    predictors: pd.DataFrame,
    *,
    time: np.ndarray | None = None,
    event: np.ndarray | None = None,
    attributes: pd.DataFrame | None = None,
    only_for: Mapping[str, np.ndarray] | None = None,
    imputations: int = 5,
    iterations: int = 5,
    seed: int = 1,
    imputer: str = "native",
    jobs: int | None = None,
) -> Imputations:
    """Impute `predictors`, whose columns are float64 or Categorical.

    `time`, `event` and `attributes` (Categoricals) are complete. `only_for` gives, for a column
    that does not apply to everyone, the mask of those to whom it does; the others neither lend
    nor receive a value, and stay as they are.
    """
    check_settings(imputations, iterations, seed, imputer, jobs)
    terms = collect_terms(predictors, time, event, attributes, only_for or {})
    chains = draw_chains(terms, imputations, iterations, seed, imputer, jobs)
    return Imputations(predictors, terms, chains)


def check_settings(
    imputations: int, iterations: int, seed: int, imputer: str, jobs: int | None
) -> None:
    """Refuse bad settings, and `imputer="r"` without R, before any work starts."""
    check_count("imputations", imputations, 1, MAX_IMPUTATIONS)
    check_count("iterations", iterations, 1, MAX_ITERATIONS)
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more; got {seed!r}.")
    worker_count(jobs)
    if imputer not in ("native", "r"):
        raise InputError(f"imputer must be 'native' or 'r'; got {imputer!r}.")
    if imputer == "r":
        rbridge.require("mice")


def draw_chains(
    terms: Terms, imputations: int, iterations: int, seed: int, imputer: str, jobs: int | None
) -> list[Chain]:
    if not terms.targets:
        return [Chain({}, {}, [])] * int(imputations)
    if imputer == "r":
        return run_mice(terms, int(imputations), int(iterations), seed)
    return run_chains(terms, int(imputations), int(iterations), seed, jobs)
