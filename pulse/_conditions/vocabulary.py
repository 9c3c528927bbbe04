"""Gives each condition an id, and answers what a search asks about it."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pulse._conditions.atoms import Atoms
from pulse._conditions.predicate import Clause, Domain, Predicate, parse
from pulse._conditions.scan import Events, Scan
from pulse._features import Condition, Conjunction, lag_spanning
from swar._kernels.shard import ANY_OF, NONE_OF

Ids = tuple[int, ...]  # a conjunction, sorted


class Factor(NamedTuple):
    lag: int
    scalar: int


class Packed(NamedTuple):
    """Conjunctions in the form that `Shard` describes."""

    starts: np.ndarray
    items: np.ndarray
    factors: Sequence[Sequence[Factor]] = ()  # each conjunction's scalars; empty if none has any


class Vocabulary:
    """Ids below `n_plain` are plain conditions: one value at one lag, which the kernels can score all at once.

    Any other condition gets the next free id when it is first seen. Those that hold on the same values share it.
    """

    def __init__(self, atoms: Atoms, kinds: Sequence[type[Predicate]] = ()) -> None:
        self.atoms = atoms
        self.domain = Domain(atoms.alphabets, atoms.horizon, kinds)
        self.n_plain = atoms.n_slots
        self._predicates: dict[int, Predicate] = {}
        self._clauses: list[Clause] = []  # of the ids from `n_plain` up
        self._ids: dict[Clause, int] = {}
        # A lasso asks for these again in every round.
        self._neighbours: dict[int, list[int]] = {}
        self._merges: dict[tuple[int, int], list[int]] = {}

    # Between conditions and ids.

    def id_of(self, condition: Iterable[Any]) -> int:
        predicate = parse(condition)
        clause = predicate.clause(self.atoms.alphabets)
        in_reach = len(clause.lags) and clause.lags[0] >= 0 and clause.lags[-1] <= self.atoms.horizon
        if not (in_reach and clause.positions and clause.channel in self.atoms.spans):
            raise ValueError(f"{predicate.condition} is not in the basis: check its channel, lag and value.")
        if len(clause.lags) == len(clause.positions) == 1 and not clause.negated:
            return self._first_slot(clause)
        if clause not in self._ids:
            self._ids[clause] = self.n_plain + len(self._clauses)
            self._clauses.append(clause)
            self._predicates[self._ids[clause]] = parse(predicate.at(lag_spanning(clause.lags)))
        return self._ids[clause]

    def ids(self, conditions: Iterable[Condition]) -> Ids:
        return tuple(sorted({self.id_of(condition) for condition in conditions}))

    def predicate(self, number: int) -> Predicate:
        if number not in self._predicates:
            self._predicates[number] = parse(self.plain_condition(number))
        return self._predicates[number]

    def plain_condition(self, number: int) -> Condition:
        lag, atom = divmod(number, len(self.atoms))
        channel, value = self.atoms.pairs[atom]
        return Condition(channel, lag, value)

    def conditions(self, ids: Iterable[int]) -> Conjunction:
        return tuple(self.predicate(number).condition for number in sorted(ids, key=self._rank))

    def complexity(self, ids: Ids) -> tuple[Any, ...]:
        """Sorts conjunctions, the simplest first, whatever the order in which they were met."""
        return len(ids), sorted(map(self._rank, ids))

    def pack(self, conjunctions: Sequence[Ids]) -> Packed:
        factors = [self.factors(ids) for ids in conjunctions] if self.atoms.scalars else []
        if any(ids and ids[-1] >= self.n_plain for ids in conjunctions):
            conjunctions = [tuple(chain.from_iterable(map(self._items, ids))) for ids in conjunctions]
        return pack(conjunctions)._replace(factors=factors if any(factors) else ())

    # What a search may know of a condition.

    def plain_part(self, number: int) -> int:
        """The plain condition on its first value at its nearest lag, which stands for it in tables by plain id."""
        return number if number < self.n_plain else self._first_slot(self._clauses[number - self.n_plain])

    def plain_members(self, number: int) -> list[int]:
        """The plain conditions on each of its values at each of its lags."""
        if number < self.n_plain:
            return [number]
        channel, positions, lags, _ = self._clauses[number - self.n_plain]
        return [self.atoms.slot(lag, self.atoms.spans[channel][position]) for lag in lags for position in positions]

    def lags(self, plain: np.ndarray) -> np.ndarray:
        return self.atoms.locate(plain)[0]

    def furthest_lag(self, plain: np.ndarray) -> int:
        """Of sorted plain conditions."""
        return int(plain[-1]) // len(self.atoms) if len(plain) else 0

    def up_to_lag(self, plain: np.ndarray, lag: int) -> np.ndarray:
        """Likewise."""
        return plain if self.furthest_lag(plain) <= lag else plain[self.lags(plain) <= lag]

    def at_lag_zero(self, plain: np.ndarray) -> np.ndarray:
        return self.atoms.locate(plain)[1]

    def lagged_channel(self, number: int) -> int:
        lag, atom = divmod(self.plain_part(number), len(self.atoms))
        return lag * len(self.atoms.spans) + self.atoms.channel_of_atom.item(atom)

    def lagged_channels(self, plain: np.ndarray) -> np.ndarray:
        """A number for each channel at each lag."""
        lags, atoms = self.atoms.locate(plain)
        return lags * len(self.atoms.spans) + self.atoms.channel_of_atom[atoms]

    @cached_property
    def plain_costs(self) -> np.ndarray:
        """In nats, what it takes to name each plain condition once its channel and lag are known."""
        sizes = np.bincount(self.atoms.channel_of_atom)[self.atoms.channel_of_atom]
        return np.tile(np.log(sizes), self.atoms.horizon + 1)

    def cost(self, number: int) -> float:
        """Likewise for any condition."""
        extra = 0 if number < self.n_plain else self.predicate(number).cost(self.domain)
        return self.plain_costs.item(self.plain_part(number)) + extra

    def opposite(self, number: int) -> int | None:
        opposite = self.predicate(number).opposite(self.domain)
        return None if opposite is None else self.id_of(opposite)

    def opposites(self) -> np.ndarray:
        """A row for each channel of two values, with its plain conditions at lag 0."""
        return np.array([span for span in self.atoms.spans.values() if len(span) == 2], int).reshape(-1, 2)

    def are_scalars(self, plain: np.ndarray) -> np.ndarray:
        return self.atoms.locate(plain)[1] >= self.atoms.first_scalar

    def factors(self, ids: Ids) -> list[Factor]:
        """The scalars of a conjunction."""
        if not self.atoms.scalars:
            return []
        first = self.atoms.first_scalar
        located = (divmod(number, len(self.atoms)) for number in ids if number < self.n_plain)
        return [Factor(lag, atom - first) for lag, atom in located if atom >= first]

    def scale(self, conditions: Conjunction) -> float:
        """The size of a conjunction's value in the data's units, where the search sees about 1."""
        scales = {scalar.atom: scalar.scale for scalar in self.atoms.scalars}
        return math.prod(scales.get((channel, value), 1) for channel, _, value in conditions)

    # Conditions beyond the basis, from the kinds that are tried.

    def suggestions(
        self, plain: np.ndarray, sums: np.ndarray, most: int, *, with_variances: bool, has_parent: bool
    ) -> list[int]:
        """The best for a parent, given its sums with these sorted plain conditions, as `Scan` describes them."""
        grid = np.zeros((self.furthest_lag(plain) + 1, len(self.atoms), sums.shape[1]))
        grid.reshape(-1, sums.shape[1])[plain] = sums
        basis = Events(grid[:, : self.atoms.first_scalar], self.atoms.pairs.__getitem__, most)
        scan = Scan(basis, self.atoms.alphabets, self.atoms.spans, with_variances, has_parent)
        found = [each for kind in self.domain.kinds for each in kind.suggestions(scan, self.domain)]
        found.sort(key=lambda suggestion: -suggestion.score)
        return [self.id_of(suggestion.condition) for suggestion in found[:most]]

    def neighbours(self, number: int) -> list[int]:
        if number not in self._neighbours:
            predicate = self.predicate(number)
            near = (self.id_of(each) for kind in self.domain.kinds for each in kind.neighbours(predicate, self.domain))
            self._neighbours[number] = [other for other in near if other != number]
        return self._neighbours[number]

    def merges(self, number: int, other_number: int) -> list[int]:
        one = self.predicate(number)
        other = self.predicate(other_number)
        if one.channel != other.channel:
            return []
        if (number, other_number) not in self._merges:
            merged = (kind.merge(one, other, self.domain) for kind in self.domain.kinds)
            self._merges[number, other_number] = [self.id_of(each) for each in merged if each]
        return self._merges[number, other_number]

    def _first_slot(self, clause: Clause) -> int:
        return self.atoms.slot(clause.lags[0], self.atoms.spans[clause.channel][clause.positions[0]])

    def _rank(self, number: int) -> tuple[Any, ...]:
        if number < self.n_plain:
            return 1, 1, number
        clause = self._clauses[number - self.n_plain]
        return len(clause.positions), len(clause.lags), self._first_slot(clause), clause.positions, clause.negated

    def _items(self, number: int) -> tuple[int, ...]:
        if number < self.n_plain:
            return (number,)
        channel, positions, lags, negated = self._clauses[number - self.n_plain]
        first_atom = self.atoms.spans[channel].start
        atoms = (first_atom + position for position in positions)
        return NONE_OF if negated else ANY_OF, lags[0], len(lags), len(positions), *atoms


def pack(lists: Sequence[Sequence[int]]) -> Packed:
    """Lists in CSR form."""
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Packed(starts, np.fromiter(chain.from_iterable(lists), np.int32))
