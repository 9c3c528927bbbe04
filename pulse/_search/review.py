"""What follows a search for significant rules: it keeps only those that are minimal, and that dependence leaves."""

from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._expansion import Expansion
from pulse._limits import MAX_ORDER
from pulse._search.problem import Key, Problem
from pulse._search.scrutiny import ModelLoss, Scrutiny, is_own_past
from pulse._search.search import Search
from pulse._search.significance import Significance

MIN_JOINT_SHARE = 0.75  # of two features' outcomes. With fewer in common, each does something alone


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
    """Where an outcome needs two rare events, large weights on each fit as well as one on both, and are found first."""
    for join, parts in dict(_joins(search)).items():
        weights = dict(zip(search.fit.keys, search.fit.weights.tolist(), strict=True))
        if join in weights or not weights.keys() >= set(parts):
            continue
        weights[join] = sum(map(weights.pop, parts))
        joined = _refitted(search, weights)
        if _objective(joined) < _objective(search):
            search = joined
    return search


def _joins(search: Search) -> Iterator[tuple[Key, list[Key]]]:
    """The conjunctions of features that have one term and sign and share most of their outcomes, each with its parts."""
    problem = search.problem
    groups = cast(ModelLoss, search.loss()).groups
    if problem.is_numeric or groups.has_scalars:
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
            parts = [conjunctions[partner] for partner in np.flatnonzero(partners)]
            ids = tuple(sorted({condition for part in parts for condition in part}))
            if len(parts) > 1 and len(ids) <= (problem.settings.max_order or MAX_ORDER):
                yield (ids, term), [(part, term) for part in parts]


def _pruned(search: Search, scrutiny: Scrutiny) -> Search:
    """A feature that fails is tried again without its weakest condition."""
    while failures := scrutiny.failures(search.fit, search.loss()):
        weights = dict(zip(search.fit.keys, search.fit.weights.tolist(), strict=True))
        kept = [key for key in weights if key not in failures]
        shorter = [(rest, term) for (_, term), rest in failures.items() if rest]
        keys = kept + search.strategy.candidates.distinct(shorter, kept)
        search = _refitted(search, {key: weights.get(key, 0.0) for key in keys})
    return search


def _refitted(like: Search, weights: Mapping[Key, float]) -> Search:
    """A new search, since one never goes back to a worse fit."""
    search = Search(Significance(like.problem))
    search.optimize({like.translator.feature(key): weight for key, weight in weights.items()})
    return search


def _objective(search: Search) -> float:
    return search.optimize(search.weights())[1]


def _on_own_past_and_age(problem: Problem) -> np.ndarray:
    """That part of the basis."""
    atoms = problem.vocabulary.atoms
    is_wanted = atoms.are_named([problem.labels.encoded.source.schema.episode])
    if len(problem.terms) == 1:  # with several, each is the others' past
        for atom in np.flatnonzero(atoms.are_named(problem.labels.outcome.channels)).tolist():
            is_wanted[atom] = is_own_past(problem, atoms.slot(0, atom), 0)
    return problem.basis[is_wanted[atoms.locate(problem.basis)[1]]]
