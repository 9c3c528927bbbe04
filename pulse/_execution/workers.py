"""Runs pure functions of one shard. Sums have one fixed order, so they do not depend on who ran what."""

import math
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import accumulate, islice
from typing import Any, Protocol, TypeVar

from pulse._execution.sums import Sum, tree_sum
from pulse._limits import check_count

Task = TypeVar("Task")
Result = TypeVar("Result")
Held = Sequence  # one value per shard, which stays where it was made. Only the workers that made it may open it.
ShardJobs = Callable[[Any], list[Callable[[], Result]]]  # from a chunk to a job for each of its shards

CHUNKS_AT_ONCE = 2  # a chunk that is being read takes far more memory than its shards
MAX_THREADS = 4_096


class Chunked(Protocol):
    """All that workers need of a log."""

    @property
    def in_memory(self) -> bool: ...

    def chunks(self, names: Sequence[Any], context: int) -> Sequence[Callable[[], Any]]: ...


class Workers:
    """Threads of this process. `per_shard` arguments are lists, or what a `hold` method has returned."""

    def __init__(self, n_threads: int | None, say: Callable[[str], None] | None = None) -> None:
        if n_threads is None:
            n_threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._n_threads = check_count("n_threads", n_threads, 1, MAX_THREADS)
        self._pool = ThreadPoolExecutor(self._n_threads)  # its threads start on demand, and end when it is dropped
        self.say = say or say_nothing

    def threads(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], most: float = math.inf
    ) -> Iterator[Result]:
        """Each task's result, in order, with at most `most` under way. It uses this process, even with a cluster."""
        if self._n_threads == 1 or len(tasks) == 1:
            yield from map(function, tasks)
            return
        pending: deque[Future[Result]] = deque()
        for task in tasks:
            pending.append(self._pool.submit(function, task))
            if len(pending) >= min(2 * self._n_threads + 1, most):  # results can be large, so few may wait
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def map(self, function: Callable[..., Result], *per_shard: Sequence[Any]) -> list[Result]:
        """The function's result for each shard."""
        return list(self._each(function, per_shard))

    def hold_map(self, function: Callable[..., Result], *per_shard: Sequence[Any]) -> Held[Result]:
        """Like `map`, but the results stay with the workers."""
        return self.hold(self._each(function, per_shard))

    def hold(self, values: Iterable[Result]) -> Held[Result]:
        """Keeps a value for each shard, for later passes."""
        return list(values)

    def hold_earlier_sums(self, terms: Held[Sum], zero: Sum) -> Held[Sum]:
        """For each shard, the sum of the terms before it. They must be small and add up exactly, as counts do."""
        return list(accumulate(terms[:-1], initial=zero))

    def totals(self, functions: Sequence[Callable[..., Sum]], *per_shard: Sequence[Any]) -> Iterator[Sum]:
        """Each function's sum over the shards."""
        shards = list(zip(*per_shard, strict=True))
        results = self.threads(operator.call, [partial(function, *shard) for function in functions for shard in shards])
        return (tree_sum(islice(results, len(shards))) for _ in functions)

    def total(self, function: Callable[..., Sum], *per_shard: Sequence[Any]) -> Sum:
        return next(self.totals([function], *per_shard))

    def map_chunks(
        self, function: Callable[[Any], Result], source: Chunked, names: Sequence[Any], context: int = 0
    ) -> Iterator[Result]:
        """The function of each chunk, read with these channels and with `context` further rows before its own."""
        chunks = source.chunks(names, context)
        results = self.threads(partial(on_chunk, function), chunks, CHUNKS_AT_ONCE)
        return self.with_progress(results, len(chunks), names)

    def total_of_chunks(
        self, function: Callable[[Any], Sum], source: Chunked, names: Sequence[Any], context: int = 0
    ) -> Sum:
        """The sum of `map_chunks`."""
        return tree_sum(self.map_chunks(function, source, names, context))

    def map_shards(
        self, jobs: ShardJobs[Result], source: Chunked, names: Sequence[Any], context: int = 0
    ) -> Iterator[Result]:
        """The results of each chunk's jobs."""
        if source.in_memory:  # it is one chunk, so the threads share out its shards
            (load,) = source.chunks(names, context)
            return self.threads(operator.call, jobs(load()))
        chunks = self.map_chunks(partial(run_jobs, jobs), source, names, context)
        return (result for chunk in chunks for result in chunk)

    def hold_shards(
        self, jobs: ShardJobs[Result], source: Chunked, names: Sequence[Any], context: int = 0
    ) -> Held[Result]:
        """Like `map_shards`, but the results stay with the workers."""
        return self.hold(self.map_shards(jobs, source, names, context))

    def with_progress(self, results: Iterable[Result], n_chunks: int, names: Sequence[Any]) -> Iterator[Result]:
        """Passes the chunks' results on, and reports each tenth of a long read."""
        is_long_read = n_chunks > 1 and len(names) > 1
        for done, result in enumerate(results, start=1):
            ends_a_tenth = 10 * done // n_chunks > 10 * (done - 1) // n_chunks
            if is_long_read and ends_a_tenth:
                self.say(f"reading {len(names)} columns: {done / n_chunks:.0%}")
            yield result

    def _each(self, function: Callable[..., Result], per_shard: Iterable[Sequence[Any]]) -> Iterator[Result]:
        return self.threads(lambda shard: function(*shard), list(zip(*per_shard, strict=True)))


def say_nothing(message: str) -> None:
    """Stands where no progress is wanted."""


def run_jobs(jobs: ShardJobs[Result], chunk: Any) -> list[Result]:
    return [job() for job in jobs(chunk)]


def on_chunk(function: Callable[[Any], Result], load: Callable[[], Any]) -> Result:
    return function(load())
