"""Writing that leaves the old file whole if it fails."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_outputs(inputs: Iterable[Path], *outputs: Path | None) -> None:
    """Refuse an unwritable destination, or one that is another file of the command, before the long work."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        check_writable(path)
        if path.resolve() in taken:
            raise ValueError(f"Writing {path} would replace another file of this command. Choose another name.")
        taken.add(path.resolve())


def check_picture(path: Path | None) -> None:
    if path is not None:
        check_writable(path)
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"Cannot draw to {path}: end its name in .png, .svg or .pdf.")


def check_writable(path: PathLike) -> None:
    target = Path(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {target}: it is a folder. Give a file name.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {target}: it is a device or a pipe. Give a file name.")
    folder = target.resolve().parent
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"Cannot write {target}: the folder {folder} is not writable. Choose another.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `path`, with the same suffix, and rename it over `path` on success."""
    check_writable(path)
    target = Path(path).resolve()  # a link stays, and its file is replaced
    scratch = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix}")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())  # or a power cut could keep the new name and lose the new content
        scratch.replace(target)
    except OSError as error:
        if error.strerror is None:  # one of this library's own messages
            raise
        raise OSError(f"Cannot write {path}: {error.strerror}.") from error  # the system would name the scratch file
    finally:
        scratch.unlink(missing_ok=True)


def remove_leftovers(folder: Path) -> None:
    """Delete the scratch files that a kill left behind."""
    uuid_pattern = "[0-9a-f]" * 32
    for scratch in folder.glob(f".{uuid_pattern}.*"):
        scratch.unlink()
