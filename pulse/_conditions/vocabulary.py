"""Gives each condition an id, and answers what a search asks about it."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pulse._conditions.atoms import Atoms
from pulse._conditions.predicate import Clause, Predicate, parse
from pulse._conditions.scan import Events, Scan
from pulse._features import Condition, Conjunction, lag_spanning
from swar._kernels.intervals import FOREVER
from swar._kernels.shard import ANY_OF, NONE_OF
from swar._kernels.windows import split_sums

Ids = tuple[int, ...]  # a conjunction, sorted


class Factor(NamedTuple):
    """A scalar at a lag, by which a conjunction is multiplied."""

    lag: int
    scalar: int


class Packed(NamedTuple):
    """Conjunctions in the form that `Shard` or `EventShard` describes."""

    starts: np.ndarray
    items: np.ndarray
    factors: Sequence[Sequence[Factor]] = ()  # each conjunction's scalars; empty if none has any


class Vocabulary:
    """Ids below `n_plain` are plain conditions: one value in one template, which the kernels can score all at once.

    Any other condition gets the next free id when it is first seen. Those that hold on the same values share it.
    """

    def __init__(self, atoms: Atoms) -> None:
        self.atoms = atoms
        self.domain = atoms.domain
        self.n_plain = atoms.n_slots
        self._templates = {timing: number for number, timing in enumerate(atoms.timings)}
        self._n_scanned = sum(template.adds_up for template in atoms.templates)
        self._predicates: dict[int, Predicate] = {}
        self._clauses: list[Clause] = []  # of the ids from `n_plain` up
        self._ids: dict[Clause, int] = {}
        # A search asks for these again in every round.
        self._costs: dict[int, float] = {}
        self._neighbours: dict[int, list[int]] = {}
        self._merges: dict[tuple[int, int], list[int]] = {}

    # Between conditions and ids.

    def id_of(self, condition: Iterable[Any]) -> int:
        predicate = parse(self.domain.timescale.in_ticks(Condition._make(condition)))
        clause = predicate.clause(self.atoms.alphabets)
        if clause in self._ids:
            return self._ids[clause]
        if predicate.AGENTS_ONLY:
            raise ValueError(f"{predicate.condition} is not in the basis: only an agent's conditions='rich' adds it.")
        if not (self._is_in_reach(predicate) and clause.positions and clause.channel in self.atoms.spans):
            raise ValueError(f"{predicate.condition} is not in the basis: check its channel, lag and value.")
        if len(clause.positions) == 1 and self._own_template(clause) is not None:
            self._ids[clause] = self._first_slot(clause)
        else:
            self._ids[clause] = self.n_plain + len(self._clauses)
            self._clauses.append(clause)
            if clause.lags.stop != FOREVER:  # a window of one lag is that lag
                predicate = parse(predicate.at(lag_spanning(clause.lags)))
            self._predicates[self._ids[clause]] = predicate
        return self._ids[clause]

    def ids(self, conditions: Iterable[Condition]) -> Ids:
        return tuple(sorted({self.id_of(condition) for condition in conditions}))

    def predicate(self, number: int) -> Predicate:
        if number not in self._predicates:
            self._predicates[number] = parse(self.plain_condition(number))
        return self._predicates[number]

    def plain_condition(self, number: int) -> Condition:
        template, atom = divmod(number, len(self.atoms))
        return self.atoms.templates[template].condition(*self.atoms.pairs[atom])

    def conditions(self, ids: Iterable[int]) -> Conjunction:
        """The conditions as users see them, with lags in time where the horizon is. A predicate's are in ticks."""
        in_time = self.domain.timescale.in_time
        return tuple(in_time(self.predicate(number).condition) for number in sorted(ids, key=self._rank))

    def complexity(self, ids: Ids) -> tuple[Any, ...]:
        """Sorts conjunctions, the simplest first, whatever the order in which they were met."""
        return len(ids), sorted(map(self._rank, ids))

    def pack(self, conjunctions: Sequence[Ids]) -> Packed:
        if self.atoms.on_intervals:
            return pack([list(chain.from_iterable(map(self._interval_items, ids))) for ids in conjunctions], np.int64)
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
        clause = self._clauses[number - self.n_plain]
        first = self._nearest_template(clause)
        last = self.domain.grid.position(clause.lags[-1]) if self._own_template(clause) is None else first
        atoms = [self.atoms.spans[clause.channel][position] for position in clause.positions]
        return [self.atoms.slot(template, atom) for template in range(first, max(first, last) + 1) for atom in atoms]

    def templates(self, plain: np.ndarray) -> np.ndarray:
        """The number of each plain condition's template, which grows with the lag."""
        return self.atoms.locate(plain)[0]

    def last_template(self, plain: np.ndarray) -> int:
        """The template of the last of these sorted plain conditions."""
        return int(plain[-1]) // len(self.atoms) if len(plain) else 0

    def up_to_template(self, plain: np.ndarray, template: int) -> np.ndarray:
        """Those of these sorted plain conditions whose template is no later than that one."""
        return plain if self.last_template(plain) <= template else plain[self.templates(plain) <= template]

    def at_lag_zero(self, plain: np.ndarray) -> np.ndarray:
        """For each plain condition, the one on the same value at lag 0."""
        return self.atoms.locate(plain)[1]

    def lagged_channel(self, number: int) -> int:
        """As `lagged_channels`, for one condition of any kind."""
        lag, atom = divmod(self.plain_part(number), len(self.atoms))
        return lag * len(self.atoms.spans) + self.atoms.channel_of_atom.item(atom)

    def lagged_channels(self, plain: np.ndarray) -> np.ndarray:
        """For each plain condition, a number that stands for its channel and its lag."""
        lags, atoms = self.atoms.locate(plain)
        return lags * len(self.atoms.spans) + self.atoms.channel_of_atom[atoms]

    @cached_property
    def plain_costs(self) -> np.ndarray:
        """In nats, what it takes to name each plain condition once its channel and lag are known."""
        sizes = np.bincount(self.atoms.channel_of_atom)[self.atoms.channel_of_atom]
        return np.tile(np.log(sizes), len(self.atoms.templates))

    def cost(self, number: int) -> float:
        """As `plain_costs`, for one condition of any kind."""
        if number not in self._costs:
            extra = 0 if number < self.n_plain else self.predicate(number).cost(self.domain)
            self._costs[number] = self.plain_costs.item(self.plain_part(number)) + extra
        return self._costs[number]

    def opposite(self, number: int) -> int | None:
        """The condition on the channel's other values, or else the `complement`, if the search has either."""
        opposite = self.predicate(number).opposite(self.domain)
        return self.complement(number) if opposite is None else self.id_of(opposite)

    def complement(self, number: int) -> int | None:
        """The condition that holds on exactly the other steps, if the search has one."""
        predicate = self.predicate(number)
        complement = next(filter(None, (kind.complement(predicate) for kind in self.domain.kinds)), None)
        return None if complement is None else self.id_of(complement)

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

    def is_on_scalar(self, number: int) -> bool:
        """Whether its column is a scalar, as for that scalar and for its bins."""
        return self.plain_part(number) % len(self.atoms) in self.atoms.on_scalars

    def scale(self, conditions: Conjunction) -> float:
        """The size of a conjunction's value in the data's units, where the search sees about 1."""
        scales = {scalar.atom: scalar.scale for scalar in self.atoms.scalars}
        return math.prod(scales.get((channel, value), 1) for channel, _, value in conditions)

    # Conditions beyond the basis, from the kinds that are tried.

    @cached_property
    def n_fine_bins(self) -> int:
        """The number of plain conditions from which thresholds are built; 0 if those are not tried."""
        if not any(kind.SETTING == "thresholds" for kind in self.domain.kinds):
            return 0
        return self._n_scanned * sum(len(each.labels) for each in self.atoms.alphabets.values() if each.numeric)

    def suggestions(
        self, plain: np.ndarray, table: np.ndarray, most: int, *, with_variances: bool, has_parent: bool
    ) -> list[int]:
        """The best conditions beyond the basis for a parent, from its sums alone and with each sorted `plain` one."""
        atoms = self.atoms
        templates = atoms.templates[: min(self.last_template(plain) + 1, self._n_scanned)]
        sums = split_sums(table, plain, len(templates) * len(atoms), with_variances)
        grid = sums.reshape(len(templates), len(atoms), -1)
        basis = Events(grid[:, : atoms.first_scalar], atoms.pairs.__getitem__, most)
        lags = self.domain.grid.lags[: len(templates)]
        scan = Scan(basis, templates, lags, atoms.alphabets, atoms.spans, with_variances, has_parent, most)
        for kind in self.domain.kinds:
            scan.consider(kind.suggestions(scan, self.domain))
        return [self.id_of(suggestion.condition) for suggestion in scan.leaders]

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

    def _is_in_reach(self, predicate: Predicate) -> bool:
        lags = predicate.lags
        if not lags or lags[0] < 0 or (predicate.NEEDS_INTERVALS and not self.atoms.on_intervals):
            return False
        return lags[-1] <= self.atoms.horizon or lags.stop == FOREVER

    def _own_template(self, clause: Clause) -> int | None:
        """The template that has the clause's timing and is tried on its channel, if there is one."""
        number = self._templates.get(clause.timing)
        if number is None:
            return None
        is_tried = self.atoms.are_tried[self.atoms.templates[number].channels]
        return number if is_tried[self.atoms.spans[clause.channel].start] else None

    def _nearest_template(self, clause: Clause) -> int:
        own = self._own_template(clause)
        return self.domain.grid.position(clause.lags[0]) if own is None else own

    def _first_slot(self, clause: Clause) -> int:
        return self.atoms.slot(self._nearest_template(clause), self.atoms.spans[clause.channel][clause.positions[0]])

    def _rank(self, number: int) -> tuple[Any, ...]:
        if number < self.n_plain:
            return 1, 1, number
        clause = self._clauses[number - self.n_plain]
        tie_breaks = clause.positions, clause.negated, clause.at_least, clause.among, clause.lags[0]
        return len(clause.positions), len(clause.lags), self._first_slot(clause), tie_breaks

    def _items(self, number: int) -> tuple[int, ...]:
        """A condition in the form that `Shard` takes."""
        if number < self.n_plain:
            return (number,)
        clause = self._clauses[number - self.n_plain]
        return NONE_OF if clause.negated else ANY_OF, clause.lags[0], len(clause.lags), *self._atom_items(clause)

    def _interval_items(self, number: int) -> tuple[int, ...]:
        """A condition in the form that `EventShard` takes."""
        if number < self.n_plain:
            template, atom = divmod(number, len(self.atoms))
            clause = self.atoms.timings[template]
            atoms: tuple[int, ...] = (1, atom)
        else:
            clause = self._clauses[number - self.n_plain]
            atoms = self._atom_items(clause)
        return clause.lags[0], clause.lags[-1], clause.at_least, clause.among, clause.negated, *atoms

    def _atom_items(self, clause: Clause) -> tuple[int, ...]:
        first_atom = self.atoms.spans[clause.channel].start
        return len(clause.positions), *(first_atom + position for position in clause.positions)


def pack(lists: Sequence[Sequence[int]], dtype: type = np.int32) -> Packed:
    """Lists in CSR form."""
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Packed(starts, np.fromiter(chain.from_iterable(lists), dtype))
