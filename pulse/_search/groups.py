"""The data, compressed: rows on which the same conjunctions hold share a prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pulse._conditions.vocabulary import Ids, Packed
from pulse._execution.sums import FAN_IN, Sum
from pulse._execution.workers import Held, Result
from pulse._search.design import Design
from pulse._shards.labels import Labels
from pulse._shards.outcomes import ShardLabels
from pulse._shards.parts import Part
from swar._kernels.groups import count_codes

MAX_GATHERED_CELLS = 2**14  # so few are solved at once on the client. More stay on their shards


class Cells(NamedTuple):
    """Sets of rows that share a group and a class."""

    group: np.ndarray
    label: np.ndarray
    steps: np.ndarray


class GroupTable(NamedTuple):
    """The groups of some shards. If any conjunction has a scalar, each row is a group of its own."""

    design: Design
    size: np.ndarray  # in steps
    total: np.ndarray | None  # of a numeric outcome
    cells: Cells

    def steps_of(self, is_wanted: np.ndarray) -> np.ndarray:
        """Per group, the steps of the classes that are wanted."""
        return sums_by(self.cells.group, self.cells.steps * is_wanted[self.cells.label], len(self.size))

    def cross_products(self) -> np.ndarray:
        """For each two conjunctions, the sum of their product over the steps."""
        return self.design.cross_products(self.size)


class Grouped(NamedTuple):
    """One shard's groups, and the way back to its rows."""

    table: GroupTable
    cell_of_row: np.ndarray  # negative where the row is only context
    weight: np.ndarray | None  # per cell, the number of steps that each of its rows stands for
    bounds: np.ndarray | None  # of the rows, if they are runs of steps


class Groups:
    """The rows that count, grouped by conjunctions. All that a loss needs of them is a `total` over their tables.

    A few rules leave few groups, however long the log. Those are merged into one table and gathered here, so that a
    solver's steps need no workers. Otherwise each shard keeps its own table, and only sums travel.
    """

    def __init__(self, labels: Labels, conjunctions: Sequence[Ids]) -> None:
        log = labels.encoded
        packed = log.vocabulary.pack(conjunctions)
        self.columns = {ids: column for column, ids in enumerate([(), *conjunctions])}
        self.has_scalars = bool(packed.factors)
        self.on_intervals = log.vocabulary.atoms.on_intervals
        self.workers = log.workers
        self.shards = self.workers.hold_map(partial(_group, packed, labels.outcome.n_classes), log.parts, labels.shards)
        pile = self.workers.total(_Pile.of, self.shards)
        self.gathered = _merged(pile.tables) if pile.tables else None
        self.n_groups = pile.n_groups if self.gathered is None else len(self.gathered.size)
        self.mean_active = pile.n_entries / max(pile.n_groups, 1)  # the conjunctions that hold in a group

    def total(self, function: Callable[..., Sum], *per_table: Held[Any]) -> Sum:
        """The sum of function(table, ...) over the tables. Its further arguments are results of `hold`."""
        if self.gathered is not None:
            return function(self.gathered, *(each[0] for each in per_table))
        return self.workers.total(partial(_on_table, function), self.shards, *per_table)

    def hold(self, function: Callable[..., Result], *per_table: Held[Any]) -> Held[Result]:
        """As `total`, but each result stays with its table."""
        if self.gathered is not None:
            return [function(self.gathered, *(each[0] for each in per_table))]
        return self.workers.hold_map(partial(_on_table, function), self.shards, *per_table)

    def of_steps(self) -> tuple[np.ndarray, Design]:
        """For a log in memory: each step's group in the whole log, or -1, and those groups' design."""
        shards: list[Grouped] = list(self.shards)
        numbers, design = Design.stacked([each.table.design for each in shards]).merged()
        of_shards = np.split(numbers, np.cumsum([len(each.table.size) for each in shards[:-1]], dtype=int))
        of_rows = [
            np.append(own[each.table.cells.group], -1)[each.cell_of_row]
            for own, each in zip(of_shards, shards, strict=True)
        ]
        return np.concatenate(of_rows), design


@dataclass(frozen=True)
class _Pile:
    """Tables on their way to being merged. It has none once they have proved too large."""

    tables: tuple[GroupTable, ...]
    n_groups: int  # before any merging
    n_entries: int

    @staticmethod
    def of(grouped: Grouped) -> "_Pile":
        design = grouped.table.design
        return _Pile(_if_small(grouped.table), design.n_groups, len(design.groups))

    def __add__(self, other: "_Pile") -> "_Pile":
        tables = self.tables + other.tables if self.tables and other.tables else ()
        if len(tables) >= FAN_IN:
            tables = _if_small(_merged(tables))
        return _Pile(tables, self.n_groups + other.n_groups, self.n_entries + other.n_entries)


def _if_small(table: GroupTable) -> tuple[GroupTable, ...]:
    """The table, if it is small enough to gather, and else nothing."""
    return (table,) if len(table.cells.group) <= MAX_GATHERED_CELLS else ()


def _merged(tables: Sequence[GroupTable]) -> GroupTable:
    """One table in which equal groups of these are one."""
    if len(tables) == 1:
        return tables[0]
    numbers, design = Design.stacked([each.design for each in tables]).merged()
    firsts = np.cumsum([0, *(len(each.size) for each in tables)])
    group = numbers[np.concatenate([each.cells.group + first for each, first in zip(tables, firsts, strict=False)])]
    label = np.concatenate([each.cells.label for each in tables])
    steps = np.concatenate([each.cells.steps for each in tables])
    _, first_cells, cell = np.unique(label * np.int64(design.n_groups) + group, return_index=True, return_inverse=True)
    cells = Cells(group[first_cells], label[first_cells], sums_by(cell, steps, len(first_cells)))
    totals = [each.total for each in tables if each.total is not None]
    total = sums_by(numbers, np.concatenate(totals), design.n_groups) if totals else None
    return GroupTable(design, sums_by(group, steps, design.n_groups), total, cells)


def _group(packed: Packed, n_classes: int, part: Part, labels: ShardLabels) -> Grouped:
    """Groups one shard's rows by the conjunctions that hold on them."""
    labels, cell_of_row, first_rows, by_cell = part.distinct_rows(packed, labels, n_classes)
    n_cells = len(first_rows)
    weight = None if labels.weights is None else labels.weights[first_rows]
    if labels.bounds is None:
        steps = count_codes(cell_of_row, n_cells) * (1.0 if weight is None else weight)
    else:
        steps = sums_by(cell_of_row + 1, np.diff(labels.bounds), n_cells + 1)[1:]

    design = Design.with_constant(by_cell, bool(packed.factors))
    if n_classes > 2 or n_cells <= MAX_GATHERED_CELLS:
        group, design = design.merged()
    else:  # at best that would halve them, and so many are mostly single rows
        group = np.arange(n_cells, dtype=np.int32)
    total = None
    if labels.values is not None:
        total = sums_by(group, sums_by(cell_of_row + 1, labels.values, n_cells + 1)[1:], design.n_groups)
    cells = Cells(group, labels.classes[first_rows], steps)
    table = GroupTable(design, sums_by(group, steps, design.n_groups), total, cells)
    return Grouped(table, cell_of_row, weight, labels.bounds)


def sums_by(codes: np.ndarray, amounts: np.ndarray, n_codes: int) -> np.ndarray:
    """For each code, the sum of its amounts."""
    return np.bincount(codes, amounts, n_codes).astype(float, copy=False)  # of nothing, NumPy gives integers


def _on_table(function: Callable[..., Result], grouped: Grouped, *others: Any) -> Result:
    return function(grouped.table, *others)
