"""The paper's competitors: U-Tree (model) and U-Tree (value)."""

import math
import warnings
from numbers import Real

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from pulse._agents.base import Agent
from pulse._agents.experience import Experience, Transitions
from pulse._agents.knowledge import AgentRule, Head, Knowledge
from pulse._agents.policies import Greedy, Planning
from pulse._agents.utree import MAX_LEAVES, Tree, chi_square, kolmogorov_smirnov
from pulse._agents.watch import Watch
from pulse._envs.channels import ACTION
from pulse._features import Condition
from pulse._limits import MAX_NODES, check_count
from pulse._rules.wording import statements_in_words, value_in_words

MAX_RANKS = 64  # the targets in a leaf are ranked into at most this many
MAX_VALUE_ITERATIONS = 500
MAX_POLICY_ITERATIONS = 50  # after those: a discount near 1 needs them


class _UTreeAgent(Agent):
    def __init__(
        self, horizon: int, discount: float, threshold: float, bins: int, max_seconds: float | None, verbose: bool
    ) -> None:
        self.threshold = threshold
        super().__init__(horizon, discount, bins, max_seconds, verbose)

    def _check(self) -> None:
        super()._check()
        if not isinstance(self.threshold, Real) or not 0 < self.threshold < math.inf:
            raise ValueError(f"threshold must be a number above 0, not {self.threshold!r}.")

    def _may_grow(self, tree: Tree, watch: Watch) -> bool:
        watch.report(f"The tree has {len(tree.leaves):,} leaves")
        if len(tree.leaves) >= MAX_LEAVES:
            warnings.warn(f"The tree stopped at {MAX_LEAVES:,} leaves. A larger threshold keeps fewer.", stacklevel=5)
        return len(tree.leaves) < MAX_LEAVES and not watch.must_stop()


class UTreeModelAgent(_UTreeAgent):
    """An agent that learns a decision tree for what follows each action, and plans with it.

    It is a baseline from the PULSE paper, and is used as `CRFAgent` is. The tree sorts situations by their recent
    steps, and splits a leaf where a chi-square test finds that what follows differs. Each rule is a leaf with an
    action, and its weight is its outcome's probability there. A condition's value may be a `Not`.

    Parameters
    ----------
    horizon
        How many steps back a rule may look.
    discount
        What a reward is worth if it comes one step later: at least 0, and below 1.
    threshold
        The evidence that a split needs, as minus the natural log of its p-value. A larger one gives a smaller tree.
    bins
        The number of quantile bins for each number of a `Box` observation, and for a reward with many values.
    max_nodes
        The plan is exact if the tree tells at most this many situations apart, as for `CRFAgent`.
    max_seconds
        A time budget for each fit, which then keeps its best model and warns. None means no limit.
    verbose
        Whether to print progress to standard error.

    Notes
    -----
    The tree has at most 2,000 leaves. There may be at most 1,024 actions, and 1,024 numbers in an observation.
    """

    _KIND = "pulse.UTreeModelAgent"
    _SETTINGS = ("threshold", "max_nodes")

    def __init__(
        self,
        horizon: int = 3,
        discount: float = 0.95,
        *,
        threshold: float = 2,
        bins: int = 5,
        max_nodes: int = 10_000,
        max_seconds: float | None = None,
        verbose: bool = False,
    ) -> None:
        self.max_nodes = max_nodes
        super().__init__(horizon, discount, threshold, bins, max_seconds, verbose)

    def _check(self) -> None:
        super()._check()
        check_count("max_nodes", self.max_nodes, 1, MAX_NODES)

    def _learn(self, experience: Experience, earlier: list[Head], watch: Watch) -> list[Head]:
        data = experience.transitions(self.horizon)
        alphabets = experience.alphabets
        channels = experience.predicted(self.discount)
        values = np.column_stack([experience.codes[name][data.step] for name in channels])
        if (values < 0).any():
            raise ValueError("U-Tree (model) needs every channel's value after each action. CRFAgent does not.")
        classes, outcome = np.unique(values, axis=0, return_inverse=True)
        tree = Tree(experience, data, self.horizon)
        pending = list(tree.leaves)
        while pending and self._may_grow(tree, watch):
            leaf = pending.pop(0)
            present = np.unique(outcome[leaf.transitions], return_inverse=True)[1]
            evidence, condition = tree.best_split(leaf, present, chi_square)
            if evidence > self.threshold:
                pending += tree.split(leaf, condition)
        named = [
            tuple(Condition(name, 0, alphabets[name].labels[v]) for name, v in zip(channels, row, strict=True))
            for row in classes.tolist()
        ]
        rules = []
        for leaf in tree.leaves:
            for action, label in enumerate(alphabets[ACTION].labels):
                sample = tree.sample(leaf, action)
                counts = np.bincount(outcome[sample], data.count[sample])
                conditions = (*leaf.conditions, Condition(ACTION, 0, label))
                total = int(counts.sum())
                rules += [AgentRule(conditions, named[k], counts.item(k) / total, total) for k in counts.nonzero()[0]]
        return [Head(channels, classes, np.zeros(len(classes)), rules)]

    def _make_policy(self, knowledge: Knowledge) -> Planning:
        return Planning(knowledge, self.discount, self.max_nodes, softmax=False)

    def _effect(self, rule: AgentRule) -> str:
        return f"the chance of {statements_in_words(rule.outcome)}"


class UTreeValueAgent(_UTreeAgent):
    """An agent that learns a decision tree of each action's value: McCallum's U-Tree.

    It is a baseline from the PULSE paper, and is used as `CRFAgent` is. The tree sorts situations by their recent
    steps, and splits a leaf where a Kolmogorov-Smirnov test finds that an action's value differs. Each rule is a leaf,
    its outcome is an action, and its weight is that action's Q-value. A condition's value may be a `Not`.

    Parameters
    ----------
    horizon
        How many steps back a rule may look.
    discount
        What a reward is worth if it comes one step later: at least 0, and below 1.
    threshold
        The evidence that a split needs, as minus the natural log of its p-value, summed over the actions. A larger one
        gives a smaller tree.
    bins
        The number of quantile bins for each number of a `Box` observation, and for a reward with many values.
    max_seconds
        A time budget for each fit, which then keeps its best model and warns. None means no limit.
    verbose
        Whether to print progress to standard error.

    Notes
    -----
    The tree has at most 2,000 leaves. There may be at most 1,024 actions, and 1,024 numbers in an observation.
    """

    _KIND = "pulse.UTreeValueAgent"
    _SETTINGS = ("threshold",)

    def __init__(
        self,
        horizon: int = 3,
        discount: float = 0.95,
        *,
        threshold: float = 0.1,
        bins: int = 5,
        max_seconds: float | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(horizon, discount, threshold, bins, max_seconds, verbose)

    def _learn(self, experience: Experience, earlier: list[Head], watch: Watch) -> list[Head]:
        data = experience.transitions(self.horizon)
        n_actions = experience.n_actions
        tree = Tree(experience, data, self.horizon)
        while True:
            q, targets, supports = self._value_iteration(tree, data, n_actions)
            splits = [
                (*tree.best_split(leaf, _ranks(targets[leaf.transitions]), kolmogorov_smirnov), leaf)
                for leaf in tree.leaves
            ]
            best = max(evidence for evidence, _, _ in splits)
            if best <= self.threshold or not self._may_grow(tree, watch):
                break
            # Each split changes the targets, so the weaker ones wait for new values.
            for evidence, condition, leaf in splits:
                if evidence > max(self.threshold, best / 2) and len(tree.leaves) < MAX_LEAVES:
                    tree.split(leaf, condition)
        q *= experience.reward_scale
        rules = [
            AgentRule(leaf.conditions, (Condition(ACTION, 0, label),), q.item(n, a), supports.item(n, a))
            for n, leaf in enumerate(tree.leaves)
            for a, label in enumerate(experience.alphabets[ACTION].labels)
        ]
        return [Head([ACTION], np.arange(n_actions)[:, None], np.zeros(n_actions), rules)]

    def _value_iteration(self, tree: Tree, data: Transitions, n_actions: int) -> tuple[np.ndarray, ...]:
        """Q by leaf and action, each transition's target, and the number of steps behind each Q."""
        samples = [tree.sample(leaf, action) for leaf in tree.leaves for action in range(n_actions)]
        members = np.concatenate(samples)
        starts = np.cumsum([0, *map(len, samples)])
        counts = sparse.csr_array((data.count[members], members, starts), (len(samples), len(data.count)))
        supports = counts.sum(axis=1)
        n_leaves = len(tree.leaves)
        means = sparse.diags_array(1 / np.maximum(supports, 1)) @ counts
        following = np.append(tree.leaf_of_states(), n_leaves)[data.following]  # the last stands for the end
        moves = means @ sparse.eye_array(n_leaves + 1, format="csr")[following]
        rewards = means @ data.reward
        values = np.zeros(n_leaves + 1)
        for sweep in range(MAX_VALUE_ITERATIONS + MAX_POLICY_ITERATIONS):
            q = (rewards + self.discount * (moves @ values)).reshape(-1, n_actions)
            change = np.abs(q.max(axis=1) - values[:-1]).max()
            values[:-1] = q.max(axis=1)
            if change <= 1e-10:
                break
            if sweep >= MAX_VALUE_ITERATIONS:
                best = np.arange(n_leaves) * n_actions + q.argmax(axis=1)
                system = sparse.eye_array(n_leaves) - self.discount * moves[best][:, :-1]
                values[:-1] = spsolve(system.tocsc(), rewards[best])
        return q, data.reward + self.discount * values[following], supports.astype(int).reshape(q.shape)

    def _make_policy(self, knowledge: Knowledge) -> Greedy:
        return Greedy(knowledge)

    def _effect(self, rule: AgentRule) -> str:
        return value_in_words(rule.outcome)


def _ranks(targets: np.ndarray) -> np.ndarray:
    distinct, ranks = np.unique(np.round(targets, 6), return_inverse=True)
    return ranks * min(len(distinct), MAX_RANKS) // max(len(distinct), 1)
