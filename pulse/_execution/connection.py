"""Runs calls on a Dask cluster's workers. Dask sees only bytes, so nothing is unpickled by another release."""

import asyncio
import concurrent.futures
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cloudpickle
import dask

from pulse._execution.release import release

WAIT_SECONDS = 30  # for a worker, while there is none
POLL_SECONDS = 0.5


class Call(NamedTuple):
    """`function(argument, *inputs)`. Dask repeats it if its result is lost, and elsewhere if the worker is."""

    worker: str
    function: Callable[..., Any]  # calls that share it send it once
    argument: Any = None
    inputs: Sequence[Any] = ()  # the results of these futures, or of these calls


class Connection:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._task = _task_for(release())
        self.threads = self._threads_of_workers()
        self.gather(self.submit("check", [Call(worker, cloudpickle.dumps) for worker in self.threads]))

    def submit(self, name: str, calls: Sequence[Call]) -> list[Any]:
        """A future for each call, from one message to the scheduler."""
        prefix = f"pulse-{name}-{uuid.uuid4().hex}"
        graph: dict[str, tuple[Any, ...]] = {}
        workers = {}
        functions: dict[int, bytes] = {}

        def add(call: Call) -> str:
            inputs = [add(each) if isinstance(each, Call) else each for each in call.inputs]
            if id(call.function) not in functions:
                functions[id(call.function)] = cloudpickle.dumps(call.function)
            key = f"{prefix}-{len(graph)}"
            graph[key] = self._task, functions[id(call.function)], cloudpickle.dumps(call.argument), *inputs
            workers[key] = call.worker
            return key

        keys = list(map(add, calls))
        with dask.annotate(workers=workers.get, allow_other_workers=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.get(graph, keys, sync=False)

    def gather(self, futures: list[Any]) -> list[Any]:
        """The results of calls that return them pickled. Left to itself, Dask would wait for a worker forever."""
        gathering = self._client.gather(futures, asynchronous=True)
        pending = asyncio.run_coroutine_threadsafe(gathering, self._client.loop.asyncio_loop)
        try:
            while not concurrent.futures.wait([pending], POLL_SECONDS).done and not pending.cancelled():
                if self._threads_of_workers() != self.threads:
                    self._client.run_on_scheduler(_reviver())
            return list(map(pickle.loads, pending.result()))
        except BaseException:
            for future in futures:  # this ends the gathering, and the tasks
                future.release()
            raise

    def _threads_of_workers(self) -> dict[str, int]:
        """Each worker's number of threads, by its address. It waits a while if there is no worker."""
        deadline = time.monotonic() + WAIT_SECONDS
        while not (threads := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise OSError(
                    f"The cluster has had no worker for {WAIT_SECONDS} seconds. Start one, and try again. "
                    "A fit with a checkpoint then goes on from its last round."
                )
            time.sleep(POLL_SECONDS / 5)
        return threads


def _reviver() -> Callable[[Any], None]:
    """Dask offers a new worker no task that wanted a dead one, if there was a moment without any worker."""

    def revive(dask_scheduler: Any) -> None:  # nested, so that the scheduler does not need this package
        stranded = [task.key for task in dask_scheduler.unrunnable if str(task.key).startswith("pulse-")]
        dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), f"pulse-revive-{time.time()}")

    return revive


def _task_for(wanted: str) -> Callable[..., Any]:
    """The task that runs a call, if its worker has the `wanted` release.

    A nested function travels as code, so it also runs on a worker that lacks this package.
    """

    def task(function: bytes, argument: bytes, *inputs: Any) -> Any:
        try:
            from pulse._execution.release import release

            found = release()
        except ImportError as error:
            found = f"no swar-pulse, or another version ({error})"
        if found != wanted:
            from distributed import get_worker

            worker = get_worker()
            raise OSError(
                f"The worker {worker.name!r} at {worker.address} has {found}, but the client has {wanted}. "
                "Install the same there and restart it, or stop it."
            )
        return pickle.loads(function)(pickle.loads(argument), *inputs)

    return task
