"""Workers for logs beyond memory: what they hold lies in files, which the system pages in and out."""

import contextlib
import errno
import mmap
import pickle
import tempfile
from collections.abc import Iterable, Iterator

from pulse._execution.workers import Held, Result, Workers

ALIGNMENT = 64


class ScratchWorkers(Workers):
    def hold(self, values: Iterable[Result]) -> Held[Result]:
        """The file has no name, so it goes when its values do, however the process ends."""
        records = []
        with naming_a_full_disk(), tempfile.TemporaryFile() as file:
            file.write(bytes(ALIGNMENT))
            for value in values:
                arrays: list[pickle.PickleBuffer] = []
                outline = pickle.dumps(value, 5, buffer_callback=arrays.append)
                spans = []
                for array in arrays:
                    spans.append(slice(file.tell(), file.tell() + array.raw().nbytes))
                    file.write(array.raw())
                    file.write(bytes(-file.tell() % ALIGNMENT))
                records.append((outline, spans))
            file.flush()
            stored = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return [pickle.loads(outline, buffers=[stored[span] for span in spans]) for outline, spans in records]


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
