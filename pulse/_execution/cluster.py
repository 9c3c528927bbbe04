"""Workers on a Dask cluster. A task covers one chunk of shards, and what it holds stays on its worker."""

import contextlib
import copy
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

from pulse._execution.workers import (
    FAN_IN,
    Chunked,
    Held,
    Result,
    ShardJobs,
    Sum,
    Workers,
    on_chunk,
    run_jobs,
    tree_sum,
)

WAIT_SECONDS = 30


class Remote(list):
    """A future per chunk, each of a list with a value per shard. Dask can rebuild any of them from its inputs."""


class ClusterWorkers(Workers):
    def __init__(self, client: Any, n_threads: int | None, say: Callable[[str], None] | None) -> None:
        super().__init__(n_threads, say)
        self._client = client
        try:
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError as error:
            raise OSError(f"The cluster has had no worker for {WAIT_SECONDS} seconds. Start one.") from error
        self._homes = [address for address, count in client.nthreads().items() for _ in range(count)]
        self._is_settled = False

    def map(self, function: Callable[..., Result], *per_shard: Sequence[Any]) -> list[Result]:
        chunks = self._client.gather(self._over_chunks(_each, function, per_shard))
        return [value for chunk in chunks for value in chunk.value]

    def hold_map(self, function: Callable[..., Result], *per_shard: Sequence[Any]) -> Held[Result]:
        return Remote(self._over_chunks(_each, function, per_shard))

    def hold(self, values: Iterable[Result]) -> Held[Result]:
        return self._settled(self._at_home(_itself, [_Opaque(chunk) for chunk in _in_groups(list(values))]))

    def totals(self, functions: Sequence[Callable[..., Sum]], *per_shard: Sequence[Any]) -> Iterator[Sum]:
        roots = []
        for function in functions:
            sums = self._over_chunks(_sum, function, per_shard)
            while len(sums) > 1:
                sums = self._client.map(_sum_of_copies, _in_groups(sums), pure=False)
            roots += sums
        return map(copy.deepcopy, self._client.gather(roots))

    def map_chunks(
        self, function: Callable[[Any], Result], source: Chunked, names: Sequence[Any], context: int = 0
    ) -> Iterator[Result]:
        if source.in_memory:
            return super().map_chunks(function, source, names, context)
        futures = self._read(function, source, names, context)
        return self.with_progress((future.result().value for future in futures), len(futures), names)

    def hold_shards(
        self,
        jobs: ShardJobs[Result],
        source: Chunked,
        names: Sequence[Any],
        context: int = 0,
    ) -> Held[Result]:
        if source.in_memory:
            return super().hold_shards(jobs, source, names, context)
        return self._settled(self._read(partial(run_jobs, jobs), source, names, context), names)

    def _read(self, function: Callable[[Any], Any], source: Chunked, names: Sequence[Any], context: int) -> list[Any]:
        chunks = [_Opaque(chunk) for chunk in source.chunks(names, context)]
        return self._at_home(_on_opaque, [self._sent(function)] * len(chunks), chunks)

    def _over_chunks(self, task: Callable[..., Any], function: Any, per_shard: Iterable[Sequence[Any]]) -> list[Any]:
        columns = [v if isinstance(v, Remote) else [_Opaque(chunk) for chunk in _in_groups(v)] for v in per_shard]
        return self._at_home(task, [self._sent(function)] * len(columns[0]), *columns)

    def _at_home(self, task: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
        """A task per chunk, on that chunk's worker if it lives. Left to itself, Dask would move the shards around."""
        chunks_of: dict[str, list[int]] = {}
        for chunk, home in zip(range(len(columns[0])), cycle(self._homes)):
            chunks_of.setdefault(home, []).append(chunk)
        futures: dict[int, Any] = {}
        with _allowing_large_tasks():
            for home, chunks in chunks_of.items():
                own = ([column[chunk] for chunk in chunks] for column in columns)
                submitted = self._client.map(task, *own, workers=[home], allow_other_workers=True, pure=False)
                futures.update(zip(chunks, submitted, strict=True))
        return [futures[chunk] for chunk in range(len(futures))]

    def _settled(self, futures: list[Any], names: Sequence[Any] = ()) -> Remote:
        """The first thing held is the shards. An idle worker may have taken a chunk over, and is then its home."""
        if not self._is_settled:
            for error in self.with_progress((future.exception() for future in futures), len(futures), names):
                if error:
                    raise error
            holders = self._client.who_has(futures)
            self._homes = [(holders.get(each.key) or [home])[0] for each, home in zip(futures, cycle(self._homes))]
            self._is_settled = True
        return Remote(futures)

    def _sent(self, value: Any) -> Any:
        """As a task's result, not scattered, so that it outlives a worker."""
        with _allowing_large_tasks():
            return self._client.submit(_opened, _Opaque(value), pure=False)


class _Opaque:
    """Keeps Dask from searching a value for tasks and futures, and tells it what the value costs to hold or move."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        arrays: list[pickle.PickleBuffer] = []
        return len(pickle.dumps(self.value, 5, buffer_callback=arrays.append)) + sum(a.raw().nbytes for a in arrays)


def _itself(value: _Opaque) -> _Opaque:
    return value


def _opened(argument: Any) -> Any:
    return argument.value if isinstance(argument, _Opaque) else argument


def _on_opaque(function: Callable[[Any], Any], load: _Opaque) -> _Opaque:
    return _Opaque(on_chunk(function, load.value))


def _each(function: Callable[..., Result], *per_shard: Any) -> _Opaque:
    return _Opaque(list(map(function, *map(_opened, per_shard))))


def _sum(function: Callable[..., Sum], *per_shard: Any) -> Sum:
    return tree_sum(map(function, *map(_opened, per_shard)))


def _sum_of_copies(terms: list[Sum]) -> Sum:
    return tree_sum(map(copy.deepcopy, terms))


def _in_groups(values: Sequence[Any]) -> list[list[Any]]:
    return [list(values[first : first + FAN_IN]) for first in range(0, len(values), FAN_IN)]


@contextlib.contextmanager
def _allowing_large_tasks() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
