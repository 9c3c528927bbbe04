"""The connection that `--scheduler` opens."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any

from swar._io.extras import needs_extra

CONNECT_SECONDS = 5


@contextlib.contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """A client for a command, whose user is told in a line if the cluster fails. None without an address."""
    if not address:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise ValueError(needs_extra("--scheduler", "cluster")) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            yield client
        except KilledWorker as error:
            raise OSError("Several workers died on one task. See their logs: they may need more memory.") from error
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise OSError(f"The scheduler at {address} has stopped or dropped the fit. See its log.") from error
