"""Who runs the passes over a log: threads, threads with scratch files, or a cluster. All give the same sums."""

from collections.abc import Callable
from typing import Any

from pulse._execution.cluster import ClusterWorkers
from pulse._execution.scratch import ScratchWorkers
from pulse._execution.workers import Chunked, Workers


def workers_for(
    source: Chunked, n_threads: int | None, client: Any = None, say: Callable[[str], None] | None = None
) -> Workers:
    if client is not None:
        return ClusterWorkers(client, n_threads, say)
    return Workers(n_threads, say) if source.in_memory else ScratchWorkers(n_threads, say)
