"""Who runs the passes over a log: threads, threads with scratch files, or a cluster. All give the same sums."""

from collections.abc import Callable
from typing import Any

from pulse._execution.scratch import ScratchWorkers
from pulse._execution.workers import Chunked, Workers


def is_open(client: Any) -> bool:
    return getattr(client, "status", None) == "running"


def workers_for(
    source: Chunked, n_threads: int | None, client: Any = None, say: Callable[[str], None] | None = None
) -> Workers:
    if client is not None:
        if not is_open(client):
            raise ValueError("The client is closed, or has lost its scheduler. Give an open one, or client=None.")
        from pulse._execution.cluster import ClusterWorkers  # Dask is optional

        return ClusterWorkers(client, n_threads, say)
    return Workers(n_threads, say) if source.in_memory else ScratchWorkers(n_threads, say)
