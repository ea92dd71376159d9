"""Train the study's network."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import sklearn
from imblearn.over_sampling import RandomOverSampler
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

_BATCH = 32
_L2 = 0.001
_PATIENCE = 10
_PRIOR_SD = 0.15
_WATCHED_SHARE = 0.15


@dataclass(frozen=True)
class Network:
    """The weights of a ReLU network with one output."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def hidden(self, features: np.ndarray) -> np.ndarray:
        """The last hidden layer."""
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            features = features @ weights
            features += biases
            np.maximum(features, 0, out=features)
        return features

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        return (self.hidden(features) @ self.weights[-1] + self.biases[-1])[:, 0]


def split_rows(y: np.ndarray, seed: int) -> list[np.ndarray]:
    """The rows that a network learns from, and those that only say when to stop."""
    return train_test_split(
        np.arange(len(y)), test_size=_WATCHED_SHARE, stratify=y, random_state=seed
    )


def correction(
    log_odds: np.ndarray, terms: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """The intercept, and the coefficients of `terms`, that best correct `log_odds`.

    The coefficients are shrunk, so a group departs from everyone only as far as its data demand.
    """
    design = np.column_stack([np.ones(len(y)), terms])
    precision = np.append(0, np.full(terms.shape[1], _PRIOR_SD**-2))

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        output = log_odds + design @ change
        value = weights @ np.logaddexp(0, (1 - 2 * y) * output) + precision @ change**2 / 2
        return value, (weights * (expit(output) - y)) @ design + precision * change

    change = minimize(loss, np.zeros(len(precision)), jac=True, method="L-BFGS-B").x
    return float(change[0]), change[1:]


def train(
    features: np.ndarray,
    y: np.ndarray,
    *,
    epochs: int,
    oversample: bool,
    class_weight: float,
    seed: int,
) -> Network:
    """Keep the weights of the epoch with the least log loss on rows held out from these.

    scikit-learn's own early stopping watches accuracy, which says little about risks.
    """
    rows, watched = split_rows(y, seed)
    if oversample:
        balanced, _ = RandomOverSampler(random_state=seed).fit_resample(rows[:, None], y[rows])
        rows = balanced[:, 0]
    weights = np.where(y == 1, class_weight, 1.0)
    # The watched rows count as the training rows do, or stopping would undo the reweighting.
    emphasis = weights * (np.bincount(y[rows]) / np.bincount(y))[y]
    learner = MLPClassifier(
        (64, 32),
        learning_rate_init=0.001,
        # scikit-learn halves its penalty and divides it by the batch size.
        alpha=2 * _BATCH * _L2,
        batch_size=min(_BATCH, len(rows)),
        random_state=np.random.RandomState(seed),
    )
    best, least, since = None, np.inf, 0
    sample_weight = None if class_weight == 1 else weights[rows]
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for _ in range(epochs):
            learner.partial_fit(features[rows], y[rows], sample_weight, classes=[0, 1])
            network = Network(learner.coefs_, learner.intercepts_)
            losses = np.logaddexp(0, (1 - 2 * y[watched]) * network.log_odds(features[watched]))
            loss = np.average(losses, weights=emphasis[watched])
            since += 1
            if loss < least:
                best, least, since = deepcopy(network), loss, 0
            if since == _PATIENCE:
                break
    assert best is not None
    return best
