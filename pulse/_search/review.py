"""What follows a search for significant rules: it keeps only those that are minimal, and that dependence leaves."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._discovery import Weights
from pulse._expansion import Expansion
from pulse._search.problem import Key, Problem
from pulse._search.scrutiny import ModelLoss, Scrutiny, is_own_past
from pulse._search.search import Search
from pulse._search.significance import Significance

MIN_JOINT_SHARE = 0.5  # of the outcomes that a feature accounts for: if another holds on as many, both may be needed


def reviewed(search: Search, expansion: Expansion) -> Search:
    """A search whose fit is that of the finished `search`, less all that does not stand. That one stays as it is."""
    scrutiny = Scrutiny(search.problem)
    pruned = _pruned(_joined(search), scrutiny)
    if pruned is search:
        return search
    # What the false rules absorbed is now left over, and the target's own past or the episode's age may explain it.
    pruned.run(expansion, among=_on_own_past_and_age(search.problem))
    return _pruned(pruned, scrutiny)


def _joined(search: Search) -> Search:
    """Where an outcome needs two rare events, a large weight on each fits as well as one on both, and is found first."""
    candidates = search.strategy.candidates
    if not (joins := candidates.distinct(list(dict.fromkeys(_joins(search))), search.fit.keys)):
        return search
    joined = _refitted(search.problem, search.weights())
    joined.optimize(joined.weights() | dict.fromkeys(map(joined.translator.feature, joins), 0.0))
    return search if joined.fit.keys == search.fit.keys else joined


def _joins(search: Search) -> Iterator[Key]:
    """Each feature, with all others of its term and sign that hold on most of the outcomes that it accounts for."""
    problem = search.problem
    groups = cast(ModelLoss, search.loss()).groups
    if problem.terms.n_classes == 1 or groups.has_scalars:
        return
    alike: dict[tuple[int, bool], list[Ids]] = {}
    for (ids, term), weight in zip(search.fit.keys, search.fit.weights.tolist(), strict=True):
        alike.setdefault((term, weight > 0), []).append(ids)
    for (term, raises), conjunctions in alike.items():
        outcomes = groups.counts @ problem.terms.classes[[term]].toarray()[0]
        holds = groups.design[:, [groups.columns[ids] for ids in conjunctions]].astype(float)
        shared = (holds.T @ (holds * (outcomes if raises else groups.size - outcomes)[:, None])).toarray()
        own = shared.diagonal()
        for partners in shared > MIN_JOINT_SHARE * np.maximum.outer(own, own):
            ids = tuple(sorted({each for partner in np.flatnonzero(partners) for each in conjunctions[partner]}))
            if partners.sum() > 1 and len(ids) <= (problem.settings.max_order or len(ids)):
                yield ids, term


def _pruned(search: Search, scrutiny: Scrutiny) -> Search:
    """A feature that fails is tried again without its weakest condition."""
    while failures := scrutiny.failures(search.fit, search.loss()):
        weights = dict(zip(search.fit.keys, search.fit.weights.tolist(), strict=True))
        kept = [key for key in weights if key not in failures]
        shorter = [(rest, term) for (_, term), rest in failures.items() if rest]
        keys = kept + search.strategy.candidates.distinct(shorter, kept)
        feature = search.translator.feature
        search = _refitted(search.problem, {feature(key): weights.get(key, 0.0) for key in keys})
    return search


def _refitted(problem: Problem, weights: Weights) -> Search:
    search = Search(Significance(problem))
    search.optimize(weights)
    return search


def _on_own_past_and_age(problem: Problem) -> np.ndarray:
    """That part of the basis."""
    atoms = problem.vocabulary.atoms
    is_wanted = atoms.are_named([problem.labels.encoded.source.schema.episode])
    if len(problem.terms) == 1:  # with several, each is the others' past
        for atom in np.flatnonzero(atoms.are_named(problem.labels.outcome.channels)).tolist():
            is_wanted[atom] = is_own_past(problem, atoms.slot(0, atom), 0)
    return problem.basis[is_wanted[atoms.locate(problem.basis)[1]]]
