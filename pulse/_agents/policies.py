"""From what an agent knows to each action's value: by its Q, or by planning."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from pulse._agents.knowledge import Knowledge
from pulse._agents.memory import Memory
from pulse._agents.model_graph import PackedModel
from pulse._agents.plan import Plan, first_best
from pulse._envs.channels import ACTION
from swar._io.damage import require

MAX_REMEMBERED = 100_000  # states, with their values


class Policy(ABC):
    def __init__(self, memory: Memory, tie: float) -> None:
        self.memory = memory
        self._tie = tie
        self._known: dict[int, tuple[np.ndarray, int]] = {}

    def values(self, state: int) -> np.ndarray:
        return self._look_up(state)[0]

    def choose(self, state: int) -> int:
        """The action's position in its alphabet."""
        return self._look_up(state)[1]

    @abstractmethod
    def _compute(self, state: int) -> np.ndarray: ...

    def _look_up(self, state: int) -> tuple[np.ndarray, int]:
        if state not in self._known:
            if len(self._known) >= MAX_REMEMBERED:
                self._known.clear()
            values = self._compute(state)
            self._known[state] = values, int(first_best(values, self._tie))
        return self._known[state]


class Greedy(Policy):
    def __init__(self, knowledge: Knowledge) -> None:
        (head,) = knowledge.heads
        n_actions = len(knowledge.alphabets[ACTION].labels)
        require(head.channels == [ACTION] and len(head.classes) == n_actions, "it has not one value for each action")
        conjunctions, weights = head.weights(knowledge.alphabets)
        super().__init__(Memory(conjunctions, knowledge.alphabets), tie=1e-9 * np.abs(knowledge.rewards).max())
        self._intercepts = head.intercepts
        self._weights = weights.toarray()

    def _compute(self, state: int) -> np.ndarray:
        return self._intercepts + self.memory.unpack(self.memory.due(state))[self.memory.final_bits] @ self._weights


class Planning(Policy):
    """The plan is made at the first decision. It depends on the model alone, so a saved agent makes the same one."""

    def __init__(self, knowledge: Knowledge, discount: float, max_nodes: int, *, softmax: bool) -> None:
        self._model = PackedModel(knowledge, softmax=softmax)
        super().__init__(self._model.memory, tie=1e-6 * self._model.reward_unit)
        self._knowledge = knowledge
        self._discount = discount
        self._max_nodes = max_nodes

    def _compute(self, state: int) -> np.ndarray:
        return self._model.reward_unit * self._plan.action_values(state)

    @cached_property
    def _plan(self) -> Plan:
        channels = list(self._knowledge.alphabets)
        starts = [
            self.memory.start_at(dict(zip(channels, row, strict=True))) for row in self._knowledge.starts.tolist()
        ]
        return Plan(self._model, starts, self._discount, self._max_nodes)
