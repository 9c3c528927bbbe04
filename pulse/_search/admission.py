"""Admitting: which of the proposed features are worth fitting."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pulse._search.candidates import Candidates, Identity
from pulse._search.problem import Key
from pulse._search.redundancy import Estimate, Redundancy

MIN_QUOTA = 64  # features admitted in a round: all at once, they would split the rows into too many groups
MAX_RAISING_SHARE = 0.75  # of the rows: a condition that holds on more is better told by its exception
MAX_TRIES = 3  # a feature that failed beside so many fits will fail again, or make an agent's fit swing


@dataclass
class Attempts:
    """All that a search remembers of its earlier rounds."""

    tries: Counter[Identity] = field(default_factory=Counter)
    rejected: set[Identity] = field(default_factory=set)  # since the fit last changed
    explored: set[Key] = field(default_factory=set)  # fitted features whose local moves were tried

    def may_try(self, identity: Identity) -> bool:
        return identity not in self.rejected and self.tries[identity] < MAX_TRIES


def admit(
    estimates: Sequence[Estimate], fitted: Sequence[Key], candidates: Candidates, attempts: Attempts
) -> list[Key]:
    """The best estimates that are promising, new and not redundant."""
    worthwhile = [each for each in estimates if each.is_promising]
    promising: dict[Key, Estimate] = {}
    for estimate in _on_the_plainer_side(worthwhile, candidates):
        promising.setdefault(estimate.key, estimate)
    keys = candidates.distinct(list(promising), fitted)
    redundancy = Redundancy(candidates.vocabulary)
    # Waiting pays only while rounds succeed. Outliers suggest hundreds of like features, which all fail.
    may_wait = not attempts.rejected
    admitted: list[Key] = []
    for key, identity in zip(keys, candidates.identities(keys), strict=True):
        if attempts.may_try(identity) and not (may_wait and redundancy.covers(promising[key])):
            redundancy.add(promising[key])
            admitted.append(key)
    return admitted[: round_quota(len(fitted))]


def _on_the_plainer_side(estimates: Sequence[Estimate], candidates: Candidates) -> Iterator[Estimate]:
    """A lone condition says the same as its complement. The side that raises the outcome reads better."""
    lone = {ids for ids, _ in (estimate.key for estimate in estimates) if len(ids) == 1}
    complements = {ids: other for ids in lone if (other := candidates.vocabulary.complement(ids[0])) is not None}
    n_rows, *supports = candidates.supports([(), *complements])
    shares = {ids: support / n_rows for ids, support in zip(complements, supports, strict=True)}
    for estimate in estimates:
        ids, term = estimate.key
        max_share = MAX_RAISING_SHARE if estimate.raises else 1 - MAX_RAISING_SHARE
        if ids in shares and shares[ids] > max_share:
            yield estimate._replace(key=((complements[ids],), term), raises=not estimate.raises)
        else:
            yield estimate


def round_quota(n_fitted: int) -> int:
    """The most new features that a round may admit. A large fit may double."""
    return max(MIN_QUOTA, n_fitted)
