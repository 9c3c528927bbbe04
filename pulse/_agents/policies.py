"""From what an agent knows to its next action: by the best Q, or by forward search."""

from collections.abc import Hashable
from typing import Protocol

import numpy as np
from scipy import sparse

from pulse._agents.knowledge import Head, Knowledge
from pulse._agents.memory import Memory
from pulse._data.alphabet import MISSING
from pulse._envs.channels import ACTION, REWARD, TERMINATED
from swar._io.damage import require
from swar._kernels.planner import Planner

LEAST_CHANCE = 1e-3  # rarer outcomes pay their reward, but their future is not searched
TOLERANCE = 1e-4  # of the largest reward


class Policy(Protocol):
    memory: Memory

    def reset(self) -> None: ...

    def values(self, state: int) -> np.ndarray: ...

    def choose(self, state: int) -> int:
        """The action's position in its alphabet."""
        ...


class Greedy:
    def __init__(self, knowledge: Knowledge) -> None:
        (head,) = knowledge.heads
        n_actions = len(knowledge.alphabets[ACTION].labels)
        require(head.channels == [ACTION] and len(head.classes) == n_actions, "it has not one value for each action")
        conjunctions, weights = head.weights(knowledge.alphabets)
        self.memory = Memory(conjunctions, knowledge.alphabets)
        self._intercepts = head.intercepts
        self._weights = weights.toarray()
        self._tie = 1e-9 * np.abs(knowledge.rewards).max()
        self._choices: dict[int, int] = {}

    def reset(self) -> None:
        """There is nothing to forget."""

    def values(self, state: int) -> np.ndarray:
        return self._intercepts + self.memory.unpack(self.memory.due(state))[self.memory.final_bits] @ self._weights

    def choose(self, state: int) -> int:
        active = self.memory.due(state) & self.memory.finals
        if active not in self._choices:
            if len(self._choices) >= 100_000:
                self._choices.clear()
            values = self.values(state)
            self._choices[active] = int(np.argmax(values >= values.max() - self._tie))
        return self._choices[active]


class Planning:
    """The heads predict a step's channels in turn, each given the action and the heads before it."""

    def __init__(self, knowledge: Knowledge, discount: float, max_nodes: int, *, softmax: bool) -> None:
        alphabets = knowledge.alphabets
        heads = knowledge.heads
        conjunctions, weights = zip(*(head.weights(alphabets) for head in heads), strict=True)
        self.memory = memory = Memory([each for of_head in conjunctions for each in of_head], alphabets)
        finals = np.split(memory.final_bits, np.cumsum([len(of_head) for of_head in conjunctions])[:-1])
        entries = sparse.block_diag(weights, format="coo")
        by_bit = sparse.csr_array(
            (entries.data, (memory.final_bits[entries.row], entries.col)), (64 * memory.n_words, entries.shape[1])
        )
        if not softmax:
            chances = np.concatenate([entries.data, *(head.intercepts for head in heads)])
            require((chances >= 0).all(), "an outcome has a negative chance")
        absent = dict.fromkeys(alphabets.keys() - {name for head in heads for name in head.channels}, MISSING)
        actions = [memory.mask(absent | {ACTION: action}) for action in range(len(alphabets[ACTION].labels))]
        classes = [memory.mask(dict(zip(h.channels, row, strict=True))) for h in heads for row in h.classes.tolist()]
        self._scale = np.abs(knowledge.rewards).max() or 1
        ends = np.array(alphabets[TERMINATED].labels if TERMINATED in alphabets else [], bool)
        self._planner = Planner(
            memory.words(memory.firsts),
            np.array([memory.words(mask) for mask in actions]),
            np.cumsum([0, *(len(head.classes) for head in heads)]),
            np.array([memory.words(sum(1 << bit for bit in bits.tolist())) for bits in finals]),
            np.concatenate([head.intercepts for head in heads]),
            by_bit.indptr.astype(np.int64),
            by_bit.indices.astype(np.int32),
            by_bit.data.astype(float),
            np.array([memory.words(mask) for mask in classes]),
            _per_class(heads, REWARD, np.round(knowledge.rewards / self._scale, 12)),
            _per_class(heads, TERMINATED, ends).astype(np.uint8),
            softmax,
            discount,
            max_nodes,
            LEAST_CHANCE,
            TOLERANCE,
        )

    def reset(self) -> None:
        """Without this, a choice made on a spent budget would depend on earlier episodes."""
        self._planner.forget()

    def values(self, state: int) -> np.ndarray:
        return self._scale * np.mean(self._planner.bounds(self.memory.words(state)), axis=0)

    def choose(self, state: int) -> int:
        return self._planner.decide(self.memory.words(state))


def _per_class(heads: list[Head], channel: Hashable, by_position: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [
            by_position[head.classes[:, head.channels.index(channel)]]
            if channel in head.channels
            else np.zeros(len(head.classes))
            for head in heads
        ]
    )
