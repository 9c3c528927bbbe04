"""What a cluster's worker does with its share of a log. A result either stays there, as a `Share`, or is pickled."""

import operator
import pickle
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import accumulate, chain
from typing import Any

from cloudpickle import dumps

from pulse._execution.sums import completed, joined, subtotals
from pulse._execution.workers import ShardJobs, run_jobs

Loaders = Sequence[Callable[[], Any]]  # of all the log's chunks
Shards = list[tuple[Any, ...]]  # the arguments for each shard of the share


class Share:
    """A value for each shard. It tells Dask what they cost to hold or move."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.values = list(values)
        arrays: list[pickle.PickleBuffer] = []
        self._n_bytes = len(dumps(self.values, 5, arrays.append)) + sum(array.raw().nbytes for array in arrays)

    def __sizeof__(self) -> int:
        return self._n_bytes


def itself(value: Any) -> Any:
    return value


def size(_: None, share: Share) -> bytes:
    return dumps(len(share.values))


def summed(_: None, share: Share) -> bytes:
    return dumps(reduce(operator.add, share.values))


def earlier_sums(start: Any, share: Share) -> Share:
    return Share(accumulate(share.values[:-1], initial=start))


def on_share(task: Callable[[int, Shards], Any], argument: tuple[int, list[Any]], *shares: Share) -> Any:
    """`argument` has the first shard's number, and the lists that were sent. `shares` take the place of each None."""
    first, sent = argument
    held_here = iter(shares)
    columns = [next(held_here).values if each is None else each for each in sent]
    return task(first, list(zip(*columns, strict=True)))


def mapped(function: Callable[..., Any], first: int, shards: Shards) -> bytes:
    return dumps([function(*shard) for shard in shards])


def held(function: Callable[..., Any], first: int, shards: Shards) -> Share:
    return Share(function(*shard) for shard in shards)


def subtotals_of_shards(functions: Sequence[Callable[..., Any]], first: int, shards: Shards) -> bytes:
    return dumps([subtotals((function(*shard) for shard in shards), first) for function in functions])


def mapped_chunks(function: Callable[[Any], Any], chunks: Loaders, own: range) -> bytes:
    return dumps([function(chunks[number]()) for number in own])


def held_shards(jobs: ShardJobs[Any], chunks: Loaders, own: range) -> Share:
    return Share(chain.from_iterable(run_jobs(jobs, chunks[number]()) for number in own))


def subtotals_of_chunks(function: Callable[[Any], Any], chunks: Loaders, own: range) -> bytes:
    return dumps([subtotals((function(chunks[number]()) for number in own), own.start)])


def joined_subtotals(_: None, *of_shares: bytes) -> bytes:
    """Adding overwrites only the copies that are unpickled here, so Dask may repeat it."""
    by_total = zip(*map(pickle.loads, of_shares), strict=True)
    return dumps([joined(chain.from_iterable(each)) for each in by_total])


def totals(task: Callable[..., bytes], *arguments: Any) -> bytes:
    """Runs a task whose subtotals cover the whole log, and completes them."""
    return dumps(list(map(completed, pickle.loads(task(*arguments)))))
