"""Admitting: which of the proposed features are worth fitting."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pulse._search.candidates import Candidates, Identity
from pulse._search.problem import Key
from pulse._search.redundancy import Estimate, Redundancy

MIN_GAIN_SHARE = 0.6  # of its cost: an estimate can be this far below the gain that a fit finds
MIN_QUOTA = 64  # features admitted in a round: all at once, they would split the rows into too many groups
MAX_TRIES = 3  # a feature that failed beside so many fits will fail again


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
    promising = {each.key: each for each in estimates if each.gain > MIN_GAIN_SHARE * each.cost}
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


def round_quota(n_fitted: int) -> int:
    """A large fit may double."""
    return max(MIN_QUOTA, n_fitted)
