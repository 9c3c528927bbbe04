"""Adds the shards' results in one fixed order, so that a sum does not depend on who made which part of it.

The order is a tree's: FAN_IN terms from left to right, then FAN_IN such sums, and so on. Terms are overwritten.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

Sum = TypeVar("Sum", bound=Any)  # an array, or anything else that has `+`

FAN_IN = 8  # the shards of a chunk, and the terms of each partial sum


class Subtotal(NamedTuple):
    """The sum of a node of the tree, or of its first few children."""

    first: int  # of the terms that it covers
    stop: int
    value: Any


def tree_sum(terms: Iterable[Sum]) -> Sum:
    return completed(subtotals(terms, 0))


def subtotals(terms: Iterable[Any], first: int) -> list[Subtotal]:
    """Adds up consecutive terms, numbered from `first`, as far as the order allows without the other terms."""
    return joined(Subtotal(number, number + 1, term) for number, term in enumerate(terms, first))


def joined(consecutive: Iterable[Subtotal]) -> list[Subtotal]:
    """Adds up neighbouring subtotals wherever the tree's order allows it."""
    stack: list[Subtotal] = []
    for later in consecutive:
        while stack and _is_next_child(stack[-1], later):
            first, _, value = stack.pop()
            value += later.value
            later = Subtotal(first, later.stop, value)
        stack.append(later)
    return stack


def completed(of_all_terms: list[Subtotal]) -> Any:
    """The whole sum, from the `joined` subtotals of all terms. Each is the unfinished last child of the one before."""
    total = of_all_terms[-1].value
    for earlier in reversed(of_all_terms[:-1]):
        total = earlier.value + total
    return total


def _is_next_child(earlier: Subtotal, later: Subtotal) -> bool:
    size = 1  # of a whole node
    while size < later.stop - later.first:
        size *= FAN_IN
    parents_first = later.first - later.first % (FAN_IN * size)
    return later.stop - later.first == size and earlier.first == parents_first
