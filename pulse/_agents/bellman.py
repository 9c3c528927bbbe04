"""The Bellman error of a linear Q, in the form that the searches take. Its classes are the actions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pulse._agents.experience import Transitions
from pulse._agents.lspi import LSPI, CountedSteps
from pulse._data.windows import first_rows, joint_ids
from pulse._search.groups import Groups
from pulse._search.problem import Key, Problem
from pulse._search.quadratic import l1_norm, sweep
from pulse._shards.vectors import RowVectors, ShardVectors

RESOLUTION_BOUNDS = (1e-4, 0.01)  # as shares of the largest reward


@dataclass(frozen=True)
class BellmanProblem(Problem):
    """Term a is action a, and the last term is every action."""

    transitions: Transitions
    discount: float
    residual: bool

    @property
    def n_rows(self) -> int:
        return int(self.transitions.count.sum())

    @cached_property
    def resolution(self) -> float:
        """Errors are taken to be at least this large. A step's cost must show, however large a rare reward is."""
        sizes = np.abs(self.transitions.reward)
        return float(np.clip(sizes[sizes > 0].min(initial=1) / 10, *RESOLUTION_BOUNDS))

    def intercepts(self) -> np.ndarray:
        zeros = np.zeros(self.terms.n_classes)
        return self.loss([]).solve(zeros, zeros, 1e-9)[0]

    def loss(self, keys: Sequence[Key], ridge: float = 0) -> "BellmanLoss":
        return BellmanLoss(self, keys)


class BellmanLoss:
    """Half the sum of squared errors. States on which the same features hold are solved as one."""

    def __init__(self, problem: BellmanProblem, keys: Sequence[Key]) -> None:
        self.keys = list(keys)
        self._problem = problem
        self._n_actions = problem.terms.n_classes
        data = problem.transitions
        conjunctions = list(dict.fromkeys(ids for ids, _ in keys))
        groups = Groups(problem.labels, conjunctions)
        of_steps, design = groups.of_steps()
        group = np.append(of_steps[data.rows], -1)
        self._state_groups = group[:-1]

        # Transitions between the same groups, by the same action, are merged into one with their mean reward.
        state = group[data.state]
        following = group[data.following]
        merged = joint_ids([state, data.action, following])
        firsts = first_rows(merged)
        order = np.lexsort((data.action[firsts], state[firsts]))
        self._merged = np.argsort(order)[merged]
        firsts = firsts[order]
        count = np.bincount(self._merged, data.count)
        reward = np.bincount(self._merged, data.count * data.reward) / count
        self._noise = data.reward_noise + data.count @ np.square(data.reward - reward[self._merged])

        # The design has a row for each group and action. Its columns are the actions' intercepts, then the features.
        holds = design.matrix()[:, [0] * self._n_actions + [groups.columns[ids] for ids, _ in keys]].tocoo()
        terms = np.r_[np.arange(self._n_actions), [term for _, term in keys]].astype(int)
        actions = problem.terms.classes[terms[holds.col]].tocoo()
        cells = holds.row[actions.row] * self._n_actions + actions.col, holds.col[actions.row]
        self._design = sparse.csr_array((actions.data, cells), (holds.shape[0] * self._n_actions, holds.shape[1]))
        steps = CountedSteps(state[firsts], data.action[firsts], reward, following[firsts], count)
        self._lspi = LSPI(self._design, self._n_actions, steps, problem.discount, problem.residual)

    def value(self, x: np.ndarray) -> float:
        return (self._lspi.squared_error(x) + self._noise) / 2

    def solve(self, x: np.ndarray, penalty: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
        x = self._lspi.solve(x, penalty, tolerance)
        return x, self.value(x) + l1_norm(penalty, x)

    def gradients(self, x: np.ndarray, *, exact: bool) -> RowVectors:
        return self._vectors(self._slopes(x), False)

    def scores(self, x: np.ndarray) -> tuple[RowVectors, np.ndarray]:
        data = self._problem.transitions
        variance = self._variance(x)
        counts = self._by_term(data.state, data.action, data.count)  # in standard errors, each step has variance 1
        return self._vectors(np.hstack([self._slopes(x) / math.sqrt(variance), counts]), True), counts.sum(axis=0)

    def eliminate(self, x: np.ndarray, costs: np.ndarray, notes: dict[Key, float]) -> tuple[np.ndarray, float]:
        """With the targets held still, Wald's statistic is exact. They move after each pass."""
        pins = np.zeros(len(x))  # an infinite penalty holds a dropped weight at zero
        costs = np.r_[np.full(self._n_actions, -np.inf), costs]
        while True:
            x = self._lspi.solve(x, pins, math.inf)
            free = np.flatnonzero(pins == 0)
            variance = self._variance(x)
            curvature = self._lspi.system(self._lspi.policy(x))[0] if self._problem.residual else self._lspi.gram
            weights = x[free]
            needed = 2 * variance * costs[free]
            dropped = sweep(curvature[np.ix_(free, free)], weights, lambda rises, needed=needed: np.abs(rises) - needed)  # type: ignore[misc]
            if not dropped.any():
                return x, self._problem.n_rows / 2 * math.log(variance)
            x[free] = weights
            pins[free[dropped]] = np.inf

    def strengths(self, x: np.ndarray) -> np.ndarray:
        return (x**2 * self._lspi.gram.diagonal() / (2 * self._variance(x)))[self._n_actions :]

    def supports(self) -> np.ndarray:
        """The number of steps on which each feature holds."""
        steps = self._lspi.steps
        counts = np.bincount(steps.state * self._n_actions + steps.action, steps.count, self._design.shape[0])
        return (self._design.T @ counts)[self._n_actions :].astype(int)

    def _variance(self, x: np.ndarray) -> float:
        return 2 * self.value(x) / self._problem.n_rows + self._problem.resolution**2

    def _slopes(self, x: np.ndarray) -> np.ndarray:
        """states x terms."""
        data = self._problem.transitions
        errors = (self._lspi.errors(x) + self._lspi.steps.reward)[self._merged] - data.reward
        slopes = self._by_term(data.state, data.action, data.count * errors)
        if self._problem.residual:  # a feature moves the targets too
            goes_on = data.following >= 0
            following = data.following[goes_on]
            chosen = self._lspi.policy(x)[self._state_groups[following]]
            slopes -= self._problem.discount * self._by_term(following, chosen, (data.count * errors)[goes_on])
        return slopes

    def _by_term(self, states: np.ndarray, actions: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        size = len(self._state_groups) * self._n_actions
        sums = np.bincount(states * self._n_actions + actions, amounts, size).reshape(-1, self._n_actions)
        return sums @ self._problem.terms.classes.T

    def _vectors(self, per_state: np.ndarray, with_variances: bool) -> RowVectors:
        data = self._problem.transitions
        state = np.zeros(len(data.log), np.int32)
        state[data.rows] = np.arange(len(data.rows))
        shards = [ShardVectors.listed(state[span], per_state) for span in data.log.shard_spans]
        return RowVectors(shards, per_state.shape[1], with_variances, math.inf)
