"""A history as shards of events, which its workers keep."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse

from pulse._data.alphabet import STARTS
from pulse._data.history import History
from pulse._data.parts import Factors, Part, part_jobs, row_set
from pulse._data.vocabulary import Packed, Slots, Vocabulary
from pulse._data.workers import Workers


class EncodedHistory:
    def __init__(self, history: History, vocabulary: Vocabulary, workers: Workers) -> None:
        self.history, self.vocabulary, self.workers = history, vocabulary, workers
        names = [name for name, alphabet in vocabulary.alphabets.items() if alphabet != STARTS]
        names = list(dict.fromkeys(names + [name for source in vocabulary.scalars for name in source.channels]))
        # One row more than the lags reach, so that a chunk's first row cannot pass for an episode's.
        context = 1 + max([vocabulary.horizon, *(source.window for source in vocabulary.scalars)])
        self.parts = workers.spread(partial(part_jobs, vocabulary), history, names, context)

    def evaluate(self, conjunctions: Sequence[Slots]) -> sparse.csr_matrix:
        """A row per history row, in the order given, and a column per conjunction."""
        factors = [self.vocabulary.factors(slots) for slots in conjunctions] if self.vocabulary.scalars else []
        matrices = self.workers.map(partial(_evaluate, self.vocabulary.pack(conjunctions), factors), self.parts)
        return sparse.csr_matrix(sparse.vstack(matrices))[self.history._given_order()]


def _evaluate(packed: Packed, factors: Factors, part: Part) -> sparse.csr_array:
    return part.evaluate(packed, factors, row_set(np.ones(part.shard.n_rows, bool))).tocsr()
