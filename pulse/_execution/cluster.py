"""Workers on a Dask cluster. Each of their threads keeps a share of consecutive shards, and has one task in a pass."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

from pulse._execution import tasks
from pulse._execution.connection import Call, Connection
from pulse._execution.sums import Sum
from pulse._execution.workers import Chunked, Held, Result, ShardJobs, Workers

SHARES_PER_JOIN = 16  # more would queue at one worker's network link, and fewer would add hops


class Remote(list):
    """A future for each share, of a value for each of its shards. Dask can rebuild any of them from its inputs."""

    def __init__(self, futures: Iterable[Any], shares: Sequence[range]) -> None:
        super().__init__(futures)
        self.shares = shares  # the numbers of their shards


class ClusterWorkers(Workers):
    def __init__(self, client: Any, n_threads: int | None, say: Callable[[str], None] | None) -> None:
        super().__init__(n_threads, say)
        self._connection = Connection(client)
        threads = [(turn, worker) for worker, count in self._connection.threads.items() for turn in range(count)]
        # Each share's worker. Every worker's first thread comes first, so that a short log still spreads out.
        self._homes = [worker for _, worker in sorted(threads)]
        self._shares_as_read: dict[int, list[range]] = {}  # by the number of shards, for lists that go with them

    def map(self, function: Callable[..., Result], *per_shard: Sequence[Any]) -> list[Result]:
        calls = self._over_shards(partial(tasks.mapped, function), per_shard)
        return list(chain.from_iterable(self._results("map", calls)))

    def hold_map(self, function: Callable[..., Result], *per_shard: Sequence[Any]) -> Held[Result]:
        calls = self._over_shards(partial(tasks.held, function), per_shard)
        return Remote(self._connection.submit("hold", calls), self._shares_of(per_shard))

    def hold(self, values: Iterable[Result]) -> Held[Result]:
        return self.hold_map(tasks.itself, list(values))

    def hold_earlier_sums(self, terms: Held[Sum], zero: Sum) -> Held[Sum]:
        assert isinstance(terms, Remote)
        sums = self._results("sum", self._at_home(tasks.summed, [None] * len(terms), terms))
        calls = self._at_home(tasks.earlier_sums, list(accumulate(sums[:-1], initial=zero)), terms)
        return Remote(self._connection.submit("hold", calls), terms.shares)

    def totals(self, functions: Sequence[Callable[..., Sum]], *per_shard: Sequence[Any]) -> Iterator[Sum]:
        if not functions:
            return iter(())
        return iter(self._totals(self._over_shards(partial(tasks.subtotals_of_shards, functions), per_shard)))

    def total_of_chunks(
        self, function: Callable[[Any], Sum], source: Chunked, names: Sequence[Any], context: int = 0
    ) -> Sum:
        if source.in_memory:
            return super().total_of_chunks(function, source, names, context)
        (total,) = self._totals(self._over_chunks(tasks.subtotals_of_chunks, function, source.chunks(names, context)))
        return total

    def map_chunks(
        self, function: Callable[[Any], Result], source: Chunked, names: Sequence[Any], context: int = 0
    ) -> Iterator[Result]:
        if source.in_memory:
            return super().map_chunks(function, source, names, context)
        calls = self._over_chunks(tasks.mapped_chunks, function, source.chunks(names, context))
        return chain.from_iterable(self._in_turn(self._connection.submit("read", calls), names))

    def hold_shards(
        self, jobs: ShardJobs[Result], source: Chunked, names: Sequence[Any], context: int = 0
    ) -> Held[Result]:
        if source.in_memory:
            return super().hold_shards(jobs, source, names, context)
        calls = self._over_chunks(tasks.held_shards, jobs, source.chunks(names, context))
        futures = self._connection.submit("read", calls)
        sizes = self._connection.submit("size", self._at_home(tasks.size, [None] * len(futures), futures))
        bounds = list(accumulate(self._in_turn(sizes, names), initial=0))
        shares = self._shares_as_read[bounds[-1]] = [range(*ends) for ends in pairwise(bounds)]
        return Remote(futures, shares)

    def _dealt(self, count: int) -> list[range]:
        """Splits so many shards or chunks into even shares."""
        n_shares = min(len(self._homes), count)
        return [range(*ends) for ends in pairwise(count * share // n_shares for share in range(n_shares + 1))]

    def _shares_of(self, per_shard: Sequence[Sequence[Any]]) -> Sequence[range]:
        for each in per_shard:
            if isinstance(each, Remote):
                return each.shares
        n_shards = len(per_shard[0])
        return self._shares_as_read.get(n_shards) or self._dealt(n_shards)

    def _over_chunks(self, task: Callable[..., Any], function: Any, chunks: Sequence[Any]) -> list[Call]:
        """The chunks' loaders have most of their bytes in common, so they are sent together."""
        return self._at_home(partial(task, function, chunks), self._dealt(len(chunks)))

    def _over_shards(self, task: Callable[..., Any], per_shard: Sequence[Sequence[Any]]) -> list[Call]:
        arguments = [
            (share.start, [None if isinstance(each, Remote) else each[share.start : share.stop] for each in per_shard])
            for share in self._shares_of(per_shard)
        ]
        held = [each for each in per_shard if isinstance(each, Remote)]
        return self._at_home(partial(tasks.on_share, task), arguments, *held)

    def _at_home(self, task: Callable[..., Any], arguments: Sequence[Any], *inputs: Sequence[Any]) -> list[Call]:
        """A call for each share, on that share's worker. Left to itself, Dask would move the shards around."""
        return [
            Call(self._homes[share], task, argument, [futures[share] for futures in inputs])
            for share, argument in enumerate(arguments)
        ]

    def _totals(self, calls: list[Call]) -> list[Any]:
        """The totals of calls that return subtotals. Workers join those, so one result for each total comes back."""
        while len(calls) > 1:
            groups = [calls[first : first + SHARES_PER_JOIN] for first in range(0, len(calls), SHARES_PER_JOIN)]
            calls = [Call(group[0].worker, tasks.joined_subtotals, None, group) for group in groups]
        (last,) = calls
        (totals,) = self._results("total", [last._replace(function=partial(tasks.totals, last.function))])
        return totals

    def _results(self, name: str, calls: list[Call]) -> list[Any]:
        return self._connection.gather(self._connection.submit(name, calls))

    def _in_turn(self, futures: list[Any], names: Sequence[Any]) -> Iterator[Any]:
        return self.with_progress((self._connection.gather([future])[0] for future in futures), len(futures), names)
