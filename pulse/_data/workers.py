"""Maps pure functions over shards. Results come in order, so sums do not depend on the number of threads."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from pulse._limits import check_count

Task = TypeVar("Task")
Result = TypeVar("Result")


class Workers:
    def __init__(self, n_threads: int | None) -> None:
        if n_threads is None:
            n_threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._n_threads = check_count("n_threads", n_threads, 1, 4_096)
        self._pool = ThreadPoolExecutor(self._n_threads)  # its threads start on demand, and end when it is dropped

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
        if self._n_threads == 1 or len(tasks) == 1:
            yield from map(function, tasks)
            return
        pending: deque[Future[Result]] = deque()
        for task in tasks:
            pending.append(self._pool.submit(function, task))
            if len(pending) > 2 * self._n_threads:  # results can be large, so few may wait
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
