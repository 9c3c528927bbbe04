"""Workers for logs beyond memory: what they hold lies in files, which the system pages in and out."""

import contextlib
import errno
import mmap
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from pulse._execution.workers import Held, Result, Workers

ALIGNMENT = 64  # in bytes, of each array in a file: a cache line


class ScratchWorkers(Workers):
    def hold(self, values: Iterable[Result]) -> Held[Result]:
        """The file has no name, so it goes when its values do, however the process ends."""
        records = []
        with naming_a_full_disk(), tempfile.TemporaryFile() as file:
            file.write(bytes(ALIGNMENT))  # an empty file cannot be mapped
            for value in values:
                arrays: list[pickle.PickleBuffer] = []
                outline = pickle.dumps(value, 5, buffer_callback=arrays.append)
                records.append((outline, [_stored(array, file) for array in arrays]))
            file.flush()
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return [
            pickle.loads(outline, buffers=[mapped[each] if isinstance(each, slice) else each for each in stored])
            for outline, stored in records
        ]


def _stored(array: pickle.PickleBuffer, file: IO[bytes]) -> slice | memoryview:
    """Where it is in this file. Values often pass on an array of another, which then stays in its own file."""
    owner: object = memoryview(array)
    while isinstance(owner, memoryview | np.ndarray):
        owner = owner.obj if isinstance(owner, memoryview) else owner.base
    if isinstance(owner, mmap.mmap):
        return array.raw()
    first = file.tell()
    n_bytes = file.write(array.raw())
    file.write(bytes(-n_bytes % ALIGNMENT))
    return slice(first, first + n_bytes)


@contextlib.contextmanager
def naming_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(
            f"There is no room for scratch files in {tempfile.gettempdir()} ({error.strerror}). "
            "Free some, or name another folder in the environment variable TMPDIR."
        ) from error
