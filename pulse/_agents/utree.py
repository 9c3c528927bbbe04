"""McCallum's U-Tree: a context tree that splits a leaf where its steps' futures differ."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from pulse._agents.experience import Experience, Transitions
from pulse._basis import basis_of
from pulse._execution.workers import Workers
from pulse._features import START, Condition, Conjunction, Not

MAX_LEAVES = 2_000

Test = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From two tables of conditions x actions x classes, the counts on either side of a split, to each one's -log p."""


@dataclass(frozen=True)
class Node:
    conditions: Conjunction
    states: np.ndarray
    transitions: np.ndarray
    parent: "Node | None"


class Tree:
    """Splits are binary, on the same conditions that PULSE has. A leaf is a state of the agent."""

    def __init__(self, experience: Experience, data: Transitions, horizon: int) -> None:
        log = experience.encode(data.log, horizon, Workers(1))
        basis = basis_of(log, log.vocabulary.atoms.basis(known_now=[]), horizon)
        self._conditions = [condition for condition in basis if condition.value is not START]
        self._holds = sparse.csr_array(basis.evaluate([condition] for condition in self._conditions)[data.rows])
        self._data = data
        self._n_actions = experience.n_actions
        self.leaves = [Node((), np.arange(len(data.rows)), np.arange(len(data.count)), None)]

    def leaf_of_states(self) -> np.ndarray:
        leaf = np.empty(len(self._data.rows), int)
        for number, node in enumerate(self.leaves):
            leaf[node.states] = number
        return leaf

    def best_split(self, leaf: Node, classes: np.ndarray, test: Test) -> tuple[float, int]:
        """The evidence for the best split of a leaf whose transitions have these classes, and its condition."""
        data = self._data
        n_classes = classes.max(initial=0) + 1
        if n_classes == 1 or not self._conditions:
            return 0.0, 0
        cells = data.state[leaf.transitions], data.action[leaf.transitions] * n_classes + classes
        counts = sparse.csr_array((data.count[leaf.transitions], cells), (len(data.rows), self._n_actions * n_classes))
        counts = counts[leaf.states]
        inside = (self._holds[leaf.states].T @ counts).toarray().reshape(-1, self._n_actions, n_classes)
        evidence = np.round(test(inside, counts.sum(axis=0).reshape(inside.shape[1:]) - inside), 9)
        return float(evidence.max()), int(evidence.argmax())

    def split(self, leaf: Node, condition: int) -> list[Node]:
        holds = self._holds[:, [condition]].toarray()[:, 0] > 0
        channel, lag, value = self._conditions[condition]
        taken = holds[self._data.state[leaf.transitions]]
        # A value rules out the others, which so need not be named.
        others = [c for c in leaf.conditions if c[:2] != (channel, lag)]
        children = [
            Node(
                (*others, Condition(channel, lag, value)),
                leaf.states[holds[leaf.states]],
                leaf.transitions[taken],
                leaf,
            ),
            Node(
                (*leaf.conditions, Condition(channel, lag, Not(value))),
                leaf.states[~holds[leaf.states]],
                leaf.transitions[~taken],
                leaf,
            ),
        ]
        self.leaves = [node for node in self.leaves if node is not leaf] + children
        return children

    def sample(self, node: Node, action: int) -> np.ndarray:
        """The node's transitions with this action or, if it has none, those of its nearest ancestor that has."""
        taken = node.transitions[self._data.action[node.transitions] == action]
        return taken if len(taken) or node.parent is None else self.sample(node.parent, action)


def chi_square(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Pearson's statistics and their degrees of freedom, summed over the actions."""
    n = inside.sum(axis=2, keepdims=True)
    m = outside.sum(axis=2, keepdims=True)
    both = inside + outside
    statistic = (np.square(inside * m - outside * n) / np.maximum(both * n * m, 1)).sum(axis=(1, 2))
    freedom = (((both > 0).sum(axis=2) - 1) * (n * m > 0)[..., 0]).sum(axis=1)
    return _minus_log_p(statistic, freedom)


def kolmogorov_smirnov(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """For ordered classes. The actions' p-values are combined by Fisher's sum."""
    n = inside.sum(axis=2)
    m = outside.sum(axis=2)
    below = [side.cumsum(axis=2) / np.maximum(size, 1)[..., None] for side, size in ((inside, n), (outside, m))]
    scaled = np.abs(below[0] - below[1]).max(axis=2) * np.sqrt(n * m / np.maximum(n + m, 1))
    log_p = np.where(scaled < 3, np.log(special.kolmogorov(np.minimum(scaled, 3))), np.log(2) - 2 * scaled**2)
    return -log_p.sum(axis=1)


def _minus_log_p(statistic: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Of a chi-square statistic. Where p underflows, the Wilson-Hilferty approximation still ranks splits."""
    k = np.maximum(freedom, 1)
    p = special.chdtrc(k, statistic)
    z = (np.cbrt(statistic / k) - 1 + 2 / (9 * k)) / np.sqrt(2 / (9 * k))
    return np.where(p > 1e-300, -np.log(np.maximum(p, 1e-300)), 700 - special.log_ndtr(-z))
