"""A log as shards of events, which its workers hold."""

from collections.abc import Sequence
from functools import partial

from scipy import sparse

from pulse._conditions.atoms import Atoms
from pulse._conditions.predicate import Alphabets
from pulse._conditions.vocabulary import Ids, Vocabulary
from pulse._data.alphabet import STARTS
from pulse._data.scalars import ScalarSource
from pulse._data.source import Source
from pulse._execution.workers import Workers
from pulse._shards.parts import Part, channels_read, context_read, part_jobs


class EncodedLog:
    def __init__(self, source: Source, vocabulary: Vocabulary, workers: Workers) -> None:
        atoms = vocabulary.atoms
        self.source = source
        self.vocabulary = vocabulary
        self.workers = workers
        self.parts = workers.hold_shards(partial(part_jobs, atoms), source, channels_read(atoms), context_read(atoms))

    def evaluate(self, conjunctions: Sequence[Ids]) -> sparse.csr_matrix:
        """A row per step, in input order, and a column per conjunction."""
        matrices = self.workers.map(partial(Part.activations, packed=self.vocabulary.pack(conjunctions)), self.parts)
        return sparse.csr_matrix(sparse.vstack(matrices))[self.source.input_order()]


def atoms_of(source: Source, alphabets: Alphabets, horizon: int, scalars: Sequence[ScalarSource] = ()) -> Atoms:
    """For a search on this log. If it has several episodes, their starts are a channel too."""
    if source.n_episodes > 1:
        alphabets = {**alphabets, source.schema.episode: STARTS}
    # No lag reaches past the longest episode, so further ones would only cost time and significance.
    return Atoms(alphabets, min(horizon, source.longest_episode - 1), scalars)
