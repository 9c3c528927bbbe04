"""Which columns matter when: a small decision tree from the switches to the common masks, put in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from swar._io.damage import has_form, require, require_fields
from swar._selection.conditions import Clause, in_words
from swar._selection.distinct_masks import number_masks
from swar._selection.fast.gate_search import MAX_GATED_COLUMNS
from swar._selection.splits import best_split
from swar._selection.tables import Table
from swar._selection.variables import Quantity, Variable, Words, as_category, read_variable

_MAX_TREE_ROWS = 3_000
_MAX_REGIMES = 16
_MAX_DEPTH = 6
_MIN_REGIME_SHARE = 0.01
_MAX_SLIVER_RATIO = 0.15  # a mask between two regimes is a mere sliver below this share of the smaller one's rows
_LEAF_COST_SHARE = 0.008  # a leaf must put this share of all rows right, which is more than rounding puts wrong
_MAX_KEPT_ERROR_SHARE = 0.85  # a branch that leaves more of its node's errors fits only chance
_MIN_AGREEMENT = 0.9  # where fewer of a regime's rows have its very mask, its words say so
_NO_REGIMES = "always (no regimes were found)"
_NOT_SOUGHT = f"always (regimes are not sought among more than {MAX_GATED_COLUMNS} columns)"
_NO_WORDS = "always (the selection varies by row, but no short condition says how)"

Leaf = tuple[Clause, int]  # the conditions on the way to it, and its class


@dataclass(frozen=True)
class Regime:
    when: Words
    share: float
    columns: tuple[int, ...]  # positions in the table


def find_regimes(
    table: Table, masks: np.ndarray, columns: Sequence[int], switches: Sequence[int], weights: np.ndarray | None
) -> list[Regime]:
    """The regimes, largest first. Every row is in one of them.

    `masks` is (rows, len(columns)). `columns` and `switches` are positions in the table, and only the switches appear
    in conditions.
    """
    positions = np.asarray(columns, dtype=int)
    if len(switches) == 0 and len(columns) > MAX_GATED_COLUMNS:
        return [Regime((_NOT_SOUGHT,), 1.0, tuple(positions.tolist()))]
    if len(switches) == 0 or (masks == masks[0]).all():
        return [Regime((_NO_REGIMES,), 1.0, tuple(positions[masks.any(axis=0)].tolist()))]

    weights = np.ones(len(masks)) if weights is None else weights / np.max(weights)
    variables = [_read_switch(table, int(position)) for position in sorted(set(switches))]
    has_boundaries = any(isinstance(variable, Quantity) for variable in variables)
    common, classes = _common_masks(masks, weights, has_boundaries)
    leaves = _fit_tree(variables, classes, weights) if len(common) > 1 else [([], 0)]
    found = sorted({label for _, label in leaves})
    if len(found) == 1:
        uniform = np.average(classes == found[0], weights=weights) >= _MIN_AGREEMENT
        selected = common[found[0]] if uniform else np.average(masks, axis=0, weights=weights) >= _MIN_REGIME_SHARE
        return [Regime((_NO_REGIMES if uniform else _NO_WORDS,), 1.0, tuple(positions[selected].tolist()))]

    regimes = []
    for label in found:
        clauses = [clause for clause, each in leaves if each == label]
        inside = _covered(clauses, len(masks))
        when = in_words(_shortened(clauses, inside))
        agreement = np.average(classes[inside] == label, weights=weights[inside])
        if agreement < _MIN_AGREEMENT:
            when = ("roughly, ", *when, f" ({agreement:.0%} of these rows select just these columns)")
        share = float(np.average(inside, weights=weights))
        regimes.append(Regime(when, share, tuple(positions[common[label]].tolist())))
    return sorted(regimes, key=lambda regime: -regime.share)


def regimes_frame(regimes: list[Regime], names: Sequence[Any]) -> pd.DataFrame:
    """One row for each regime."""
    rows = [
        {
            "when": "".join(part if isinstance(part, str) else str(names[part]) for part in regime.when),
            "share": regime.share,
            "columns": tuple(names[position] for position in regime.columns),
        }
        for regime in regimes
    ]
    return pd.DataFrame(rows)


def regimes_to_json(regimes: list[Regime]) -> list[dict[str, Any]]:
    return [{"when": list(each.when), "share": each.share, "columns": list(each.columns)} for each in regimes]


def regimes_from_json(stored: Any, n_columns: int) -> list[Regime]:
    require(has_form(stored, [dict]) and stored, "it has no list of regimes")
    position = range(n_columns)
    for each in stored:
        require_fields(each, when=[lambda part: has_form(part, str) or has_form(part, position)])
        require_fields(each, share=float, columns=[position])
        require(0 <= each["share"] <= 1, "a regime's share is not from 0 to 1")
    return [Regime(tuple(each["when"]), float(each["share"]), tuple(each["columns"])) for each in stored]


def _common_masks(masks: np.ndarray, weights: np.ndarray, has_boundaries: bool) -> tuple[np.ndarray, np.ndarray]:
    """The masks that may be regimes, and each row's class: its index into them, or -1.

    A sliver, which is a rare mask along the boundary between two regimes, is no regime itself.
    """
    distinct, mask_of_row = number_masks(masks)
    shares = np.bincount(mask_of_row, weights) / weights.sum()

    common: list[int] = []
    classes = np.full(len(shares), -1)
    for index in np.argsort(-shares, kind="stable")[:_MAX_REGIMES]:
        much_larger = [distinct[other] for other in common if shares[index] < _MAX_SLIVER_RATIO * shares[other]]
        is_sliver = has_boundaries and _lies_between_two(distinct[index], much_larger)
        if shares[index] >= _MIN_REGIME_SHARE and not is_sliver:
            classes[index] = len(common)
            common.append(int(index))
    return distinct[common], classes[mask_of_row]


def _lies_between_two(mask: np.ndarray, others: list[np.ndarray]) -> bool:
    """Along a boundary, some columns have already changed over and some have not."""
    return any(((mask == one) | (mask == other)).all() for one, other in combinations(others, 2))


def _fit_tree(variables: list[Variable], classes: np.ndarray, weights: np.ndarray) -> list[Leaf]:
    # Rows of no class have no vote, so they go to whichever side the roundest threshold leaves them on.
    rows = np.flatnonzero((classes >= 0) & (weights > 0))
    if len(rows) > _MAX_TREE_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MAX_TREE_ROWS, replace=False))
    votes = weights[rows] * (classes[rows] == np.arange(classes.max() + 1)[:, None])
    leaf_cost = _LEAF_COST_SHARE * votes.sum()
    leaves, cost = _grow(variables, rows, votes, [], leaf_cost, with_sums=False)
    if cost < (len(votes) + 1) * leaf_cost:  # about one leaf for each class, which no sum can better
        return leaves
    # The best single cut of a corner is slanted too, so only whole trees show whether sums help.
    slanted_leaves, slanted_cost = _grow(variables, rows, votes, [], leaf_cost, with_sums=True)
    return slanted_leaves if slanted_cost < cost else leaves


def _read_switch(table: Table, position: int) -> Variable:
    variable = read_variable(table, position)
    if type(variable) is Quantity and (np.isin(variable.values, (0, 1)) | np.isnan(variable.values)).all():
        return as_category(variable.name, variable.values)  # a flag has no boundary for slivers to lie along
    return variable


def _grow(
    variables: list[Variable], rows: np.ndarray, votes: np.ndarray, path: Clause, leaf_cost: float, with_sums: bool
) -> tuple[list[Leaf], float]:
    """The leaves below a node, and their cost: the weight of the rows that they get wrong, and `leaf_cost` each."""
    totals = votes.sum(axis=1)
    wrong = totals.sum() - totals.max()
    as_leaf = [(path, int(totals.argmax()))], wrong + leaf_cost
    if wrong <= leaf_cost or len(path) == _MAX_DEPTH:
        return as_leaf
    split = best_split(variables, rows, votes, with_sums)
    if split is None:
        return as_leaf

    leaves: list[Leaf] = []
    cost = 0.0
    for condition in (split.left, split.right):
        inside = condition.covers(rows)
        branch, branch_cost = _grow(variables, rows[inside], votes[:, inside], [*path, condition], leaf_cost, with_sums)
        leaves += branch
        cost += branch_cost
    still_wrong = cost - len(leaves) * leaf_cost
    pays = cost < wrong + leaf_cost and still_wrong < _MAX_KEPT_ERROR_SHARE * wrong
    return (leaves, cost) if pays else as_leaf


def _covered(clauses: list[Clause], n_rows: int) -> np.ndarray:
    covered = np.zeros(n_rows, bool)
    for clause in clauses:
        covered |= np.all([condition.covers(slice(None)) for condition in clause], axis=0)
    return covered


def _shortened(clauses: list[Clause], inside: np.ndarray) -> list[Clause]:
    """The same rows, without the conditions and the clauses that make no difference to them."""
    clauses = [list(clause) for clause in clauses]
    for clause in clauses:
        for condition in list(clause):
            others = [each for each in clause if each is not condition]
            if inside[_covered([others], len(inside))].all():
                clause[:] = others
    for clause in list(clauses):
        other_clauses = [each for each in clauses if each is not clause]
        if _covered(other_clauses, len(inside))[inside].all():
            clauses = other_clauses
    return clauses
