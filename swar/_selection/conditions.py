"""Conditions on one variable. Each kind says which rows it covers, and puts itself in words."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from swar._selection.variables import Category, Quantity, Words

_MAX_LISTED_LABELS = 8
_SHORT_LIST_LABELS = 3  # so few are listed even where the other labels are fewer


@dataclass(frozen=True)
class Between:
    """From `low` up to but without `high`."""

    variable: Quantity
    low: float
    high: float
    or_missing: bool

    def covers(self, rows: np.ndarray | slice) -> np.ndarray:
        values = self.variable.values[rows]
        return ((self.low <= values) & (values < self.high)) | (self.or_missing & np.isnan(values))

    def intersection(self, other: "Between") -> "Between":
        or_missing = self.or_missing and other.or_missing
        return Between(self.variable, max(self.low, other.low), min(self.high, other.high), or_missing)

    def alternatives(self) -> list[Words]:
        """The condition is met where any of these is."""
        name = self.variable.name
        missing = (*name, " is missing")
        if self.low >= self.high:
            return [missing]
        if self.low == -np.inf and self.high == np.inf:
            return [(*name, " is not missing")]

        text = self.variable.text
        values = self.variable.values
        within = values[(self.low <= values) & (values < self.high)]
        if len(within) > 1 and within.min() == within.max():  # as for a code, or a count of zero
            bounds = (*name, f" is {text(within[0])}")
        elif self.low == -np.inf:
            bounds = (*name, f" < {text(self.high)}")
        elif self.high == np.inf:
            bounds = (*name, f" ≥ {text(self.low)}")
        else:
            bounds = (f"{text(self.low)} ≤ ", *name, f" < {text(self.high)}")
        return [bounds, missing] if self.or_missing and np.isnan(values).any() else [bounds]


@dataclass(frozen=True, eq=False)
class OneOf:
    variable: Category
    chosen: np.ndarray  # a boolean for each label

    def covers(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.chosen[self.variable.values[rows]]

    def intersection(self, other: "OneOf") -> "OneOf":
        return replace(self, chosen=self.chosen & other.chosen)

    def alternatives(self) -> list[Words]:
        """The condition is met where any of these is."""
        name = self.variable.name
        inside = [self.variable.labels[code] for code in np.flatnonzero(self.chosen)]
        outside = [self.variable.labels[code] for code in np.flatnonzero(~self.chosen)]
        if outside == [None] or len(inside) > max(len(outside), _SHORT_LIST_LABELS):
            return [(*name, f" is {'not' if len(outside) == 1 else 'none of'} {_listed(outside)}")]

        present = [label for label in inside if label is not None]
        alternatives: list[Words] = []
        if present:
            alternatives.append((*name, f" is {'' if len(present) == 1 else 'one of '}{_listed(present)}"))
        if len(present) < len(inside):
            alternatives.append((*name, " is missing"))
        return alternatives


Condition = Between | OneOf
Clause = list[Condition]  # met where all of them are


def in_words(clauses: list[Clause]) -> Words:
    """For the rows that meet any of the clauses."""
    parts = [_clause_in_words(clause, alone=len(clauses) == 1) for clause in clauses]
    return _joined(sorted(parts, key=str), " or ")


def _clause_in_words(clause: Clause, alone: bool) -> Words:
    # One condition for each variable, in the table's order, so that the words do not depend on the order of splits.
    merged: dict[Words, Condition] = {}
    for condition in sorted(clause, key=lambda each: [part for part in each.variable.name if isinstance(part, int)]):
        name = condition.variable.name
        merged[name] = merged.get(name, condition).intersection(condition)  # type: ignore[arg-type]

    choices = [condition.alternatives() for condition in merged.values()]
    if len(choices) == 1:
        return _joined(choices[0], " or ")
    words = _joined([each[0] if len(each) == 1 else ("(", *_joined(each, " or "), ")") for each in choices], " and ")
    return words if alone else ("(", *words, ")")


def _joined(parts: Iterable[Words], separator: str) -> Words:
    return tuple(word for part in parts for word in (separator, *part))[1:]


def _listed(labels: list[Hashable]) -> str:
    listed = ", ".join(sorted(map(_label_text, labels[:_MAX_LISTED_LABELS])))
    n_unlisted = len(labels) - _MAX_LISTED_LABELS
    return f"{listed} and {n_unlisted:,} more" if n_unlisted > 0 else listed


def _label_text(label: Hashable) -> str:
    if label is None:
        return "missing"
    if isinstance(label, str):
        return repr(str(label))  # NumPy's strings would show their type
    return str(label).removesuffix(".0")
