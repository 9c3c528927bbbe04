"""Proposing: local moves, which change one condition of a fitted feature.

A move gains nothing beside the feature that it comes from, so no estimate finds it. It may do the same job for less.
Without moves, a rule comes back in pieces, or with a needless condition.
"""

from collections.abc import Container, Iterator, Sequence

from pulse._conditions.vocabulary import Ids, Vocabulary
from pulse._search.batches import extended
from pulse._search.candidates import Candidates
from pulse._search.problem import Key

MIN_SHARE_PASSED = 0.5  # a condition that rules out more of a feature's rows is seldom needless, and slow to try


def local_moves(candidates: Candidates, fitted: Sequence[Key], explored: Container[Key]) -> Iterator[Key]:
    """The moves of the features that are not `explored`. On intervals, a `Refinement` picks the neighbours."""
    yield from _omissions(candidates, [key for key in fitted if key not in explored])
    yield from _flips(candidates.vocabulary, fitted, explored)
    yield from _mergers(candidates.vocabulary, fitted, explored)
    if not candidates.vocabulary.atoms.on_intervals:
        yield from _neighbours(candidates.vocabulary, fitted, explored)


def _omissions(candidates: Candidates, keys: Sequence[Key]) -> list[Key]:
    """Each feature without a condition that rules out little."""
    moves = [(ids, rest, term) for ids, term in keys for _, rest in each_with_the_rest(ids) if rest]
    supports = candidates.supports([ids for ids, _, _ in moves])
    wider_supports = candidates.supports([rest for _, rest, _ in moves])
    return [
        (rest, term)
        for (_, rest, term), support, wider in zip(moves, supports, wider_supports, strict=True)
        if support >= MIN_SHARE_PASSED * wider
    ]


def _flips(vocabulary: Vocabulary, fitted: Sequence[Key], explored: Container[Key]) -> Iterator[Key]:
    """A rule on "A" with an exception on "A and not B" may be one rule, on "A and B"."""

    def subject(ids: Ids, term: int) -> Key:
        """The same for a rule on "A" and one on "not A"."""
        return tuple(map(vocabulary.lagged_channel, ids)), term

    rule_on = {subject(*key): key for key in fitted}
    for ids, term in fitted:
        for condition, rest in each_with_the_rest(ids):
            rule = rule_on.get(subject(rest, term))
            if rule is None or (rule in explored and (ids, term) in explored):
                continue
            if (opposite := vocabulary.opposite(condition)) is not None:
                yield extended(rest, opposite), term


def lasso_moves(vocabulary: Vocabulary, fitted: Sequence[Key]) -> list[Key]:
    """The lasso's local moves. On intervals it has no mergers, which would outnumber the rest."""
    mergers = () if vocabulary.atoms.on_intervals else _mergers(vocabulary, fitted, ())
    return [*_neighbours(vocabulary, fitted, ()), *mergers]


def _neighbours(vocabulary: Vocabulary, fitted: Sequence[Key], explored: Container[Key]) -> Iterator[Key]:
    """Each feature with a neighbour of one condition."""
    for ids, term in (key for key in fitted if key not in explored):
        for condition, rest in each_with_the_rest(ids):
            yield from ((extended(rest, moved), term) for moved in vocabulary.neighbours(condition))


def _mergers(vocabulary: Vocabulary, fitted: Sequence[Key], explored: Container[Key]) -> Iterator[Key]:
    """Each feature merged with one that differs only in one condition."""
    if not vocabulary.domain.kinds:
        return
    rivals: dict[Key, list[int]] = {}  # by the rest of their features
    for ids, term in fitted:
        for condition, rest in each_with_the_rest(ids):
            rivals.setdefault((rest, term), []).append(condition)
    for ids, term in (key for key in fitted if key not in explored):
        for condition, rest in each_with_the_rest(ids):
            others = (other for other in rivals[rest, term] if other != condition)
            merged = [each for other in others for each in vocabulary.merges(condition, other)]
            yield from ((extended(rest, moved), term) for moved in merged)


def each_with_the_rest(ids: Ids) -> Iterator[tuple[int, Ids]]:
    """Each condition of a conjunction, with the conjunction that is left without it."""
    return ((condition, ids[:position] + ids[position + 1 :]) for position, condition in enumerate(ids))
