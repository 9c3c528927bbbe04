"""Solves a model: value iteration on the memories that matter, and a regression tree for all the others."""

from collections.abc import Sequence

import numpy as np

from pulse._agents.model_graph import PackedModel
from swar._kernels.bit_trees import grow_tree, leaves_of

EDGES_PER_NODE = 32  # on average; a model with more outcomes gets fewer nodes
MAX_WORDS = 16_000_000  # of all memories
EPSILONS = (1, 0.3, 0.2, 0.1)  # the share of random actions in each round of simulated steps
N_WALKERS = 32
MAX_WALK = 150  # steps of each walker in a round
RESTART_CHANCE = 0.01
TREES_PER_ROUND = 3
MIN_LEAF = 4  # memories
MAX_SWEEPS = 2_000
ROUGH_TOLERANCE = 1e-3  # of the largest reward
TOLERANCE = 1e-7


class Plan:
    """Simulated steps choose which memories to expand: random steps at first, and then those of the plan so far.

    In a noisy world, most of their outcomes are never expanded. Such a memory takes the mean value of the expanded ones
    in its leaf of a tree. A mean cannot exceed its parts, so value iteration converges (Gordon, 1995).
    If the model has few memories, all are expanded, and the values are exact.
    """

    def __init__(self, model: PackedModel, starts: Sequence[int], discount: float, max_nodes: int) -> None:
        self._words = model.memory.words
        self._discount = discount
        self._max_nodes = max_nodes
        self._max_edges = min(EDGES_PER_NODE * max_nodes, MAX_WORDS // (model.memory.n_words + 8))
        # A decision needs room for one more node, beyond the last that the limit on edges lets in.
        most_edges = model.graph(0, 0, 0).most_edges
        self._graph = graph = model.graph(max_nodes + 1, self._max_edges + most_edges, len(starts) + 1)
        self._memories = np.asarray(graph.memories)
        self._values = np.zeros(len(self._memories))
        self._tree = np.array([[-1, 0]], np.int32)
        self._leaf_values = np.zeros(1)
        if discount:
            self._solve(np.array([graph.add(self._words(state)) for state in starts]))

    def action_values(self, state: int) -> np.ndarray:
        """One step ahead of the plan's values. The plan stays as it is."""
        graph = self._graph
        n_nodes = graph.n_nodes
        n_expanded = graph.n_expanded
        node = np.array([graph.add(self._words(state))])
        graph.expand(node, self._max_nodes + 1, len(self._memories))
        self._estimate_from(n_nodes)
        (values,) = graph.action_values(node, self._values, self._discount)
        graph.shrink(n_nodes, n_expanded)
        return values

    def _solve(self, starts: np.ndarray) -> None:
        rng = np.random.default_rng(0)
        walkers = rng.choice(starts, N_WALKERS)
        for number, epsilon in enumerate(EPSILONS, start=1):
            walkers = self._walk(walkers, starts, epsilon, number / len(EPSILONS), rng)
            for _ in range(TREES_PER_ROUND):
                self._iterate(ROUGH_TOLERANCE)
        self._expand_the_rest()
        self._iterate(TOLERANCE)

    def _expand(self, nodes: np.ndarray, share: float) -> bool:
        """Whether that share of the budget had room for them all."""
        n_nodes = self._graph.n_nodes
        had_room = self._graph.expand(nodes, max(int(share * self._max_nodes), 1), int(share * self._max_edges))
        self._estimate_from(n_nodes)
        return had_room

    def _estimate_from(self, first_node: int) -> None:
        new = slice(first_node, self._graph.n_nodes)
        self._values[new] = self._leaf_values[leaves_of(self._tree, self._memories[new])]

    def _walk(
        self, walkers: np.ndarray, starts: np.ndarray, epsilon: float, share: float, rng: np.random.Generator
    ) -> np.ndarray:
        for explores, restarts, uniforms, picks in rng.random((MAX_WALK, 4, N_WALKERS)):
            if not self._expand(walkers, share):
                break
            values = self._graph.action_values(walkers, self._values, self._discount)
            actions = np.where(explores < epsilon, (picks * values.shape[1]).astype(int), first_best(values))
            walkers = self._graph.draw(walkers, actions, uniforms)
            is_over = (walkers < 0) | (restarts < RESTART_CHANCE)
            walkers[is_over] = starts[(picks[is_over] * len(starts)).astype(int)]
        return walkers

    def _expand_the_rest(self) -> None:
        """Walks that leave room have met few memories. The likeliest of the others may lead to a far reward."""
        graph = self._graph
        while len(fringe := np.flatnonzero(np.asarray(graph.first_choice[: graph.n_nodes]) < 0)):
            chances = np.asarray(graph.likeliest_entry)[fringe]
            if not self._expand(fringe[chances >= chances.max() / 2], share=1):
                return

    def _iterate(self, tolerance: float) -> None:
        """Grow a tree on the present values, and then run value iteration with its leaves."""
        graph = self._graph
        values = self._values[: graph.n_nodes]
        expanded = np.array(graph.expanded[: graph.n_expanded], np.int64)
        best = graph.action_values(expanded, values, self._discount).max(axis=1)
        self._tree = grow_tree(self._memories[expanded], best, MIN_LEAF, tolerance**2)
        leaves = leaves_of(self._tree, self._memories[: graph.n_nodes])
        sizes = np.bincount(leaves[expanded])
        for _ in range(MAX_SWEEPS):
            self._leaf_values = np.bincount(leaves[expanded], best) / sizes
            values[:] = self._leaf_values[leaves]
            values[expanded] = best
            earlier = best
            best = graph.action_values(expanded, values, self._discount).max(axis=1)
            if np.abs(best - earlier).max() <= tolerance:
                break


def first_best(values: np.ndarray, tie: float = 1e-6) -> np.ndarray:
    """Along the last axis. Rounding errors do not break a tie."""
    return np.argmax(values >= values.max(axis=-1, keepdims=True) - tie, axis=-1)
