"""Chained equations: each incomplete variable in turn is drawn from a model of all the others."""

import logging

import numpy as np

from qvalidate.imputation.design import Design
from qvalidate.imputation.matching import match, tag
from qvalidate.imputation.multinomial import Anchor, Multinomial
from qvalidate.imputation.regression import COLLINEAR, Partial, Regression
from qvalidate.imputation.rows import columns_at
from qvalidate.imputation.terms import Chain, SetAside, Terms, trace
from qvalidate.parallel import one_blas_thread, thread_map, worker_count

logger = logging.getLogger(__name__)

# With fewer people than this, threads lose more to the GIL than they gain.
_SMALL = 10_000


class _State:
    """One chain's incomplete columns Z, with X'Z kept up to date from the rows that change."""

    def __init__(self, design: Design, products: np.ndarray, seed: np.random.SeedSequence) -> None:
        self.design = design
        self.filled = design.unfilled.copy()
        self.products = products.copy()
        self.keys = np.empty(len(design.order))
        self.ready = np.zeros(len(self.filled), bool)
        self.random = np.random.default_rng(seed)
        self.set_aside: dict[SetAside, None] = {}

    def partial(self, model: Regression) -> Partial:
        partial = model.partial(model.donor_products(self.filled, self.products), self.ready)
        for column in partial.redundant:
            name = self.design.names[self.design.fixed + column]
            self.set_aside[SetAside(model.target.name, name, COLLINEAR)] = None
        return partial

    def match(self, model: Regression) -> np.ndarray:
        """Type 1 matching: donors are scored by the fit, and recipients by a draw."""
        fitted, drawn = model.draw(self.partial(model), self.random)
        first = 0
        for rows in self.design.settled + self.design.changing:
            (scores,) = rows.predict(self.filled[:, rows.index], fitted)
            tag(self.keys[rows.index], scores, first)
            first += len(scores)
        self.keys[model.others] = np.inf
        self.keys.sort()
        current = columns_at(self.filled, model.recipients.index)
        (wanted,) = model.recipients.predict(current, drawn)
        lenders = match(self.keys[: model.donors], wanted, self.random)
        self._replace(model, current, columns_at(self.filled[model.own], lenders))
        return self.design.order[lenders]

    def classify(self, model: Multinomial, anchor: Anchor) -> tuple[np.ndarray, Anchor]:
        regression = model.regression
        mode, anchor = model.fit(self.filled, self.partial(regression), anchor)
        drawn = model.draw(self.filled, mode, anchor, self.random)
        current = columns_at(self.filled, regression.recipients.index)
        self._replace(regression, current, drawn == np.arange(1, len(regression.classes))[:, None])
        return regression.classes[drawn], anchor

    def _replace(self, model: Regression, current: np.ndarray, new: np.ndarray) -> None:
        own, fixed = model.own, self.design.fixed
        change = new - current[own]
        gained = model.recipients.cross(current, change)
        self.products[:, own] += gained
        self.products[fixed:][own] += gained[fixed:].T
        self.products[fixed:][own, own] += change @ change.T
        self.filled[own, model.recipients.index] = new
        self.ready[own] = True


def run_chains(
    terms: Terms, imputations: int, iterations: int, seed: int, jobs: int | None
) -> list[Chain]:
    with one_blas_thread():
        return _run(terms, imputations, iterations, seed, jobs if terms.size > _SMALL else 1)


def _run(
    terms: Terms, imputations: int, iterations: int, seed: int, jobs: int | None
) -> list[Chain]:
    design = Design(terms)
    everyone = design.rows.gram(design.unfilled, np.ones(terms.size))
    products = everyone.rest[-len(design.unfilled) :].T
    models = thread_map(
        lambda pair: Regression(design, pair[0], pair[1], everyone),
        list(zip(terms.targets, design.own, strict=True)),
        jobs,
    )
    numbers = [model for model in models if not model.target.levels]
    categories = [Multinomial(model) for model in models if model.target.levels]
    examples = [model.regression.target.examples() for model in categories]
    pilot_seed, *seeds = np.random.SeedSequence(seed).spawn(imputations + 1)

    def start(seed: np.random.SeedSequence) -> _State:
        # A variable predicts nothing until it has been drawn from a model. Values picked at
        # random would linger wherever two close relatives are missing together.
        state = _State(design, products, seed)
        for model in categories:
            state.match(model.regression)
        return state

    def first_anchors(seed: np.random.SeedSequence) -> list[Anchor]:
        state = start(seed)
        # After one round the numbers are not yet as closely related as they will be.
        for number in numbers * 2:
            state.match(number)
        return [
            model.first_anchor(
                state.filled,
                model.regression.donor_products(state.filled, state.products),
                state.partial(model.regression),
                jobs,
            )
            for model in categories
        ]

    shared = first_anchors(pilot_seed) if categories else []

    def run(index: int) -> Chain:
        logger.info("Imputing data set %d of %d", index + 1, imputations)
        state, anchors = start(seeds[index]), list(shared)
        lenders: dict[str, np.ndarray] = {}
        traces: dict[str, list] = {target.name: [] for target in terms.targets}
        for _ in range(iterations):
            for number in numbers:
                lenders[number.target.name] = state.match(number).astype(np.int32)
            for place, model in enumerate(categories):
                levels, anchors[place] = state.classify(model, anchors[place])
                lenders[model.regression.target.name] = examples[place].astype(np.int32)[levels]
            for target in terms.targets:
                traces[target.name].append(trace(target, target.values[lenders[target.name]]))
        set_aside = [note for model in models for note in model.set_aside] + list(state.set_aside)
        return Chain(lenders, {name: np.array(rows) for name, rows in traces.items()}, set_aside)

    # Five chains on two cores end sooner on three threads than with the last chain running alone.
    rounds = max(imputations // worker_count(jobs), 1)
    return thread_map(run, range(imputations), jobs or -(-imputations // rounds))
