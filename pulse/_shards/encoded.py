"""A log as shards, which its workers hold."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from scipy import sparse

from pulse._conditions.atoms import Atoms
from pulse._conditions.predicate import Alphabets, Domain, Predicate
from pulse._conditions.vocabulary import Ids, Packed, Vocabulary
from pulse._data.alphabet import STARTS
from pulse._data.chunk import Chunk
from pulse._data.folds import Splits
from pulse._data.source import Source
from pulse._data.spacing import longest_span
from pulse._data.timeline import require_few_steps
from pulse._data.timescale import Timescale
from pulse._execution.workers import Chunked, ShardJobs, Workers
from pulse._shards.bit_parts import context_read, part_jobs, step_ranges
from pulse._shards.event_encoding import EventEncoder, Untied
from pulse._shards.outcomes import Outcome, ShardLabels, label_jobs
from pulse._shards.parts import Part
from pulse._shards.places import Places, StepRanges

MAX_STEPS_PER_EVENT = 32  # on a clock with more, skipping the quiet steps is faster than counting bits
MIN_SPARSE_STEPS = 1_000_000  # below that, either way is quick


class Encoding(NamedTuple):
    """How a log becomes shards: of bits, or of events."""

    context: int  # the steps that a chunk needs from before its own
    part_jobs: ShardJobs[Part]
    label_jobs: Callable[[Outcome, Splits, Chunk], list[Callable[[], ShardLabels]]]
    step_ranges: StepRanges


def encoding_of(atoms: Atoms, source: Source, workers: Workers, hides_ties: bool = False) -> tuple[Chunked, Encoding]:
    """The log in the chunks that its encoding takes, and that encoding."""
    if not atoms.on_intervals:
        return source, Encoding(context_read(atoms), partial(part_jobs, atoms), label_jobs, step_ranges)
    log = untied(source, atoms.domain.timescale, hides_ties)
    encoder = EventEncoder(atoms, log.tick, log.hides_ties)
    surveyed = encoder.surveyed(log, channels_read(atoms), workers)
    return log, Encoding(0, surveyed.part_jobs, encoder.label_jobs, encoder.step_ranges)


def untied(source: Source, timescale: Timescale, hides_ties: bool) -> Untied:
    has_times = source.schema.time is not None  # without them, no rows are tied
    tick = timescale.tick if timescale.between_events else None
    return Untied(source, tick, (hides_ties and has_times) or source.schema.has_unordered_ties)


class EncodedLog:
    """A log's shards, with the vocabulary by which the kernels know its conditions."""

    def __init__(self, source: Source, vocabulary: Vocabulary, workers: Workers) -> None:
        self.source = source
        self.vocabulary = vocabulary
        self.workers = workers
        self.chunks, self.encoding = encoding_of(vocabulary.atoms, source, workers)
        names = channels_read(vocabulary.atoms)
        self.parts = workers.hold_shards(self.encoding.part_jobs, self.chunks, names, self.encoding.context)

    @cached_property
    def places(self) -> Places:
        return Places(self.chunks, self.encoding.step_ranges, self.encoding.context, self.workers)

    def evaluate(self, conjunctions: Sequence[Ids]) -> sparse.csr_matrix:
        """A row per step, in input order, and a column per conjunction."""
        require_a_row_for_each_step(self.source)
        matrices = self.workers.map(partial(_activations, self.vocabulary.pack(conjunctions)), self.parts)
        return sparse.csr_matrix(sparse.vstack(matrices))[self.source.input_order()]


def _activations(packed: Packed, part: Part) -> sparse.csr_array:
    return part.activations(packed)


def channels_read(atoms: Atoms) -> list[Hashable]:
    names = [name for name, alphabet in atoms.alphabets.items() if alphabet != STARTS]
    return list(dict.fromkeys(names + [name for scalar in atoms.scalars for name in scalar.channels]))


def require_a_row_for_each_step(source: Source) -> None:
    if source.schema.step is not None:
        require_few_steps(source.n_steps)


def require_bits(source: Source) -> None:
    """Only shards of bits hold scalars."""
    if source.schema.has_unordered_ties:
        raise ValueError("Scalars on several tables need a clock. Give one with --step (step=).")
    if source.schema.step is not None and not source.in_memory:
        raise ValueError("Scalars on a clock need the log in memory. Read it with in_memory=True.")


def prefers_intervals(source: Source) -> bool:
    """Whether the log calls for shards of events, whatever the conditions."""
    is_sparse = source.n_steps > max(MIN_SPARSE_STEPS, MAX_STEPS_PER_EVENT * source.n_events)
    is_clock_on_disk = source.schema.step is not None and not source.in_memory
    return is_sparse or is_clock_on_disk or source.schema.has_unordered_ties


def atoms_of(source: Source, alphabets: Alphabets, horizon: int) -> Atoms:
    """The atoms for a search of plain conditions on shards of bits."""
    return Atoms(domain_of(source, alphabets, horizon))


def domain_of(
    source: Source,
    alphabets: Alphabets,
    horizon: int,
    kinds: Sequence[type[Predicate]] = (),
    timescale: Timescale = Timescale(),  # noqa: B008
    workers: Workers | None = None,
) -> Domain:
    """What a search on this log builds its conditions from. With several episodes, their starts are a channel too."""
    if source.n_episodes > 1:
        alphabets = {**alphabets, source.schema.episode: STARTS}
    oldest = source.longest_episode - 1 + timescale.sees_own_step
    if timescale.between_events:
        oldest = longest_span(source, workers or Workers(1), timescale)
    # No lag reaches past the longest episode, so further ones would only cost time and significance.
    return Domain(alphabets, min(horizon, oldest), kinds, timescale, oldest)
