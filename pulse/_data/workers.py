"""Runs pure functions of one shard. Sums have one fixed order, so they do not depend on who ran what."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any, Protocol, TypeVar

import numpy as np

from pulse._limits import check_count

Task = TypeVar("Task")
Result = TypeVar("Result")
Kept = Sequence  # one value per shard, which stays where it was made. Only the workers that made it may open it.

SHARD_STEPS = 131_072
FAN_IN = 8  # the shards of a chunk, and the terms of each partial sum
CHUNKS_AT_ONCE = 2  # a chunk that is being read takes far more memory than its shards


class Chunked(Protocol):
    @property
    def _in_memory(self) -> bool: ...

    def _chunks(self, names: Sequence[Any], context: int) -> Sequence[Callable[[], Any]]: ...


class Workers:
    """Threads of this process. `per_shard` arguments are lists, or what `keep`, `hold` and `spread` have returned."""

    def __init__(self, n_threads: int | None, say: Callable[[str], None] | None = None) -> None:
        if n_threads is None:
            n_threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._n_threads, self._say = check_count("n_threads", n_threads, 1, 4_096), say
        self._pool = ThreadPoolExecutor(self._n_threads)  # its threads start on demand, and end when it is dropped

    def threads(self, function: Callable[[Task], Result], tasks: Sequence[Task], most: int = 8_192) -> Iterator[Result]:
        """Results in order, with at most `most` tasks under way. This always runs here."""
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
        return list(self._each(function, per_shard))

    def keep(self, function: Callable[..., Result], *per_shard: Sequence[Any]) -> Kept[Result]:
        return self.hold(self._each(function, per_shard))

    def hold(self, values: Iterable[Result]) -> Kept[Result]:
        return list(values)

    def totals(self, functions: Sequence[Callable[..., np.ndarray]], *per_shard: Sequence[Any]) -> Iterator[np.ndarray]:
        """Each function's sum over the shards."""
        shards = list(zip(*per_shard, strict=True))
        results = self.threads(run, [partial(function, *shard) for function in functions for shard in shards])
        return (tree_sum(islice(results, len(shards))) for _ in functions)

    def total(self, function: Callable[..., np.ndarray], *per_shard: Sequence[Any]) -> np.ndarray:
        return next(self.totals([function], *per_shard))

    def survey(
        self, function: Callable[[Any], Result], history: Chunked, names: Sequence[Any], context: int = 0
    ) -> Iterator[Result]:
        """The function of each chunk: a history of these channels, with `context` further rows before its own."""
        chunks = history._chunks(names, context)
        results = self.threads(partial(on_chunk, function), chunks, CHUNKS_AT_ONCE)
        return self._reported(results, len(chunks), names)

    def spread(
        self,
        jobs: Callable[[Any], list[Callable[[], Result]]],
        history: Chunked,
        names: Sequence[Any],
        context: int = 0,
    ) -> Kept[Result]:
        """Keep the results of each chunk's jobs, which are one per shard."""
        if history._in_memory:
            return self.hold(self.threads(run, jobs(history)))
        chunks = self.survey(partial(run_jobs, jobs), history, names, context)
        return self.hold(value for chunk in chunks for value in chunk)

    def _each(self, function: Callable[..., Result], per_shard: Iterable[Sequence[Any]]) -> Iterator[Result]:
        return self.threads(lambda shard: function(*shard), list(zip(*per_shard, strict=True)))

    def _reported(self, results: Iterable[Result], n_chunks: int, names: Sequence[Any]) -> Iterator[Result]:
        for done, result in enumerate(results, start=1):
            if self._say and n_chunks > 1 and len(names) > 1 and 10 * done // n_chunks > 10 * (done - 1) // n_chunks:
                self._say(f"reading {len(names)} columns: {done / n_chunks:.0%}")
            yield result


def run(job: Callable[[], Result]) -> Result:
    return job()


def run_jobs(jobs: Callable[[Any], list[Callable[[], Result]]], chunk: Any) -> list[Result]:
    return [job() for job in jobs(chunk)]


def on_chunk(function: Callable[[Any], Result], load: Callable[[], Any]) -> Result:
    return function(load())


def tree_sum(terms: Iterable[np.ndarray]) -> np.ndarray:
    """Sums of FAN_IN terms, then of FAN_IN such sums, and so on, as a cluster adds them. Overwrites terms."""
    levels: list[tuple[int, np.ndarray]] = []  # partial sums and their numbers of terms, the largest first
    for term in terms:
        size, unit = 1, 1
        while levels and levels[-1][0] < unit * FAN_IN:
            count, earlier = levels.pop()
            size, term, unit = count + size, np.add(earlier, term, out=earlier), unit * FAN_IN
            if size < unit:
                break
        levels.append((size, term))
    total = levels.pop()[1]
    while levels:
        total = levels.pop()[1] + total
    return total
