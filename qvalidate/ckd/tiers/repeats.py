"""Compare models over repeated splits of the same people."""

import numpy as np
import pandas as pd
from scipy import stats

from qvalidate.ckd.explanations import bootstrap_interval


def corrected_t_test(differences: np.ndarray, test_over_train: float) -> tuple[float, float, float]:
    """The 95% interval and p-value of the mean difference (Nadeau and Bengio, 2003).

    The splits overlap, so the variance of the mean does not fall as 1 / repeats alone.
    """
    repeats, mean = len(differences), differences.mean()
    error = np.sqrt((1 / repeats + test_over_train) * differences.var(ddof=1))
    margin = stats.t.ppf(0.975, repeats - 1) * error
    return mean - margin, mean + margin, 2 * stats.t.sf(abs(mean) / error, repeats - 1)


def _tests(
    differences: np.ndarray, tests: int, test_over_train: float, seed: int
) -> dict[str, float | str]:
    if len(differences) < 2 or differences.std(ddof=1) < 1e-12:
        return {"note": "needs differences that vary over two or more repeats"}
    lower, upper, p_value = corrected_t_test(differences, test_over_train)
    bootstrap_lower, bootstrap_upper = bootstrap_interval(differences, seed)
    return {
        "lower": lower,
        "upper": upper,
        "p_value": p_value,
        "p_bonferroni": min(p_value * tests, 1),
        "cohens_d": differences.mean() / differences.std(ddof=1),
        "p_wilcoxon": stats.wilcoxon(differences).pvalue,
        "bootstrap_lower": bootstrap_lower,
        "bootstrap_upper": bootstrap_upper,
        "note": "",
    }


def paired_tests(
    scores: pd.DataFrame, best: str, test_over_train: float, seed: int
) -> pd.DataFrame:
    """Compare column `best` with each other column; a row of `scores` is one split."""
    differences = scores.drop(columns=best).rsub(scores[best], axis=0)
    rows = [
        {"model": best, "versus": name, "difference": column.mean()}
        | _tests(column.to_numpy(), differences.shape[1], test_over_train, seed)
        for name, column in differences.items()
    ]
    tests = ["lower", "upper", "p_value", "p_bonferroni", "cohens_d", "p_wilcoxon"]
    rest = ["bootstrap_lower", "bootstrap_upper", "note"]
    return pd.DataFrame(rows, columns=["model", "versus", "difference", *tests, *rest])
