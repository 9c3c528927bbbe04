"""Packs an agent's model into the arrays that the compiled graph steps on."""

from collections.abc import Hashable, Iterable

import numpy as np
from scipy import sparse

from pulse._agents.knowledge import Head, Knowledge
from pulse._agents.memory import Memory, Positions
from pulse._data.alphabet import MISSING
from pulse._envs.channels import ACTION, REWARD, TERMINATED
from swar._io.damage import require
from swar._kernels.planner import MemoryGraph

LEAST_CHANCE = 1e-3  # rarer outcomes pay their reward, but have no future


class PackedModel:
    """The heads predict a step's channels in turn, each given the action and the heads before it."""

    def __init__(self, knowledge: Knowledge, *, softmax: bool) -> None:
        alphabets = knowledge.alphabets
        heads = knowledge.heads
        conjunctions, weights = zip(*(head.weights(alphabets) for head in heads), strict=True)
        self.memory = memory = Memory([each for of_head in conjunctions for each in of_head], alphabets)
        self.reward_unit = np.abs(knowledge.rewards).max() or 1
        finals = np.split(memory.final_bits, np.cumsum([len(of_head) for of_head in conjunctions])[:-1])
        entries = sparse.block_diag(weights, format="coo")
        by_bit = sparse.csr_array(
            (entries.data, (memory.final_bits[entries.row], entries.col)), (64 * memory.n_words, entries.shape[1])
        )
        if not softmax:
            chances = np.concatenate([entries.data, *(head.intercepts for head in heads)])
            require((chances >= 0).all(), "an outcome has a negative chance")
        absent = dict.fromkeys(alphabets.keys() - {name for head in heads for name in head.channels}, MISSING)
        actions = (absent | {ACTION: action} for action in range(len(alphabets[ACTION].labels)))
        classes = (dict(zip(head.channels, row, strict=True)) for head in heads for row in head.classes.tolist())
        ends = np.array(alphabets[TERMINATED].labels if TERMINATED in alphabets else [], bool)
        self._arrays = (
            memory.words(memory.firsts),
            np.array(memory.gates, np.int64).reshape(-1, 3),
            self._masks(actions),
            np.cumsum([0, *(len(head.classes) for head in heads)]),
            np.array([memory.words(sum(1 << bit for bit in bits.tolist())) for bits in finals]),
            np.concatenate([head.intercepts for head in heads]),
            by_bit.indptr.astype(np.int64),
            by_bit.indices.astype(np.int32),
            by_bit.data.astype(float),
            self._masks(classes),
            _per_class(heads, REWARD, np.round(knowledge.rewards / self.reward_unit, 12)),
            _per_class(heads, TERMINATED, ends).astype(np.uint8),
        )
        self._softmax = softmax

    def graph(self, max_expanded: int, max_edges: int, n_added: int) -> MemoryGraph:
        """An empty one, whose rewards are in `reward_unit`."""
        return MemoryGraph(*self._arrays, self._softmax, LEAST_CHANCE, max_expanded, max_edges, n_added)

    def _masks(self, steps: Iterable[Positions]) -> np.ndarray:
        memory = self.memory
        kinds = [
            (memory.entering, (1 << memory.n_bits) - 1),
            (memory.staying, memory.counters),
            (memory.falling, memory.can_fall),
        ]
        return np.array([[memory.words(masks.survivors(bits, step)) for masks, bits in kinds] for step in steps])


def _per_class(heads: list[Head], channel: Hashable, by_position: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [
            by_position[head.classes[:, head.channels.index(channel)]]
            if channel in head.channels
            else np.zeros(len(head.classes))
            for head in heads
        ]
    )
