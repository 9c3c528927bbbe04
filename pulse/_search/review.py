"""The review after a search for significant rules. It keeps those that are minimal, and hold on dependent rows."""

from collections.abc import Hashable, Mapping

import numpy as np

from pulse._expansion import Expansion
from pulse._search.claims import is_own_past
from pulse._search.problem import Key, Problem
from pulse._search.scrutiny import Scrutiny
from pulse._search.search import Search
from pulse._search.significance import Significance
from pulse._search.unions import unions


def reviewed(search: Search, expansion: Expansion, scrutiny: Scrutiny | None = None) -> Search:
    """A search whose fit is that of the finished `search`, less all that does not stand. That one stays as it is."""
    scrutiny = scrutiny or Scrutiny(search.problem)
    standing = pruned(_united(search), scrutiny)
    if standing is search:
        return search
    problem = search.problem
    barred: set[Hashable] = set()
    latest = search
    # If false features had filled `max_features`, they took the room of others. Search on without their channels.
    while latest.is_full and (failed := _channels(latest) - _channels(standing) - barred):
        barred |= failed
        latest = standing
        latest.run(expansion, among=_on_atoms(problem, ~problem.vocabulary.atoms.are_named(list(barred))))
        standing = pruned(latest, scrutiny)
    # What the false rules absorbed is now left over, and the target's own past or the episode's age may explain it.
    standing.run(expansion, among=_on_own_past_and_age(problem))
    return pruned(standing, scrutiny)


def _united(search: Search) -> Search:
    """With each union in place of its parts, where that lowers the objective."""
    for key, weight, parts in unions(search):
        weights = search.fit.weights_by_key()
        if weights.keys() >= set(parts):
            others = {other: weights[other] for other in weights if other not in parts}
            trial = _refitted(search, others | {key: others.get(key, 0) + weight})
            if objective_of(trial) < objective_of(search):
                search = trial
    return search


def pruned(search: Search, scrutiny: Scrutiny) -> Search:
    """The search without the features that fail the scrutiny.

    Each of those is tried again without its weakest condition, or without a detail of one.
    """
    while failures := scrutiny.failures(search.fit, search.loss()):
        kept = [key for key in search.fit.keys if key not in failures]
        shorter = [(rest, term) for (_, term), rest in failures.items() if rest]
        search = refit_of(search, kept + search.strategy.candidates.distinct(shorter, kept))
    return search


def refit_of(search: Search, keys: list[Key]) -> Search:
    """A new search that has fitted these features, less any that do not pay their cost."""
    weights = search.fit.weights_by_key()
    return _refitted(search, {key: weights.get(key, 0.0) for key in keys})


def _refitted(like: Search, weights: Mapping[Key, float]) -> Search:
    """A new search, since one never goes back to a worse fit."""
    search = Search(Significance(like.problem))
    search.optimize({like.translator.feature(key): weight for key, weight in weights.items()})
    return search


def objective_of(search: Search) -> float:
    return search.optimize(search.weights())[1]


def _on_own_past_and_age(problem: Problem) -> np.ndarray:
    """The plain conditions on the outcome's own past and on the episode's age."""
    atoms = problem.vocabulary.atoms
    is_wanted = atoms.are_named([problem.labels.encoded.source.schema.episode])
    if len(problem.terms) == 1:  # with several, each is the others' past
        for atom in np.flatnonzero(atoms.are_named(problem.labels.outcome.channels)).tolist():
            is_wanted[atom] = is_own_past(problem, atoms.slot(0, atom), 0)
    return _on_atoms(problem, is_wanted)


def _on_atoms(problem: Problem, is_wanted: np.ndarray) -> np.ndarray:
    return problem.basis[is_wanted[problem.vocabulary.atoms.locate(problem.basis)[1]]]


def _channels(search: Search) -> set[Hashable]:
    return {condition.channel for feature in search.weights() for condition in feature.conditions}
