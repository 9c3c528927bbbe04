"""Shows training on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from swar._io.terminal import notices
from swar._selection.problem import Report


@contextmanager
def reporting(verbose: bool) -> Iterator[Report]:
    """A bar on a terminal, and a line for each stage in a log."""
    if not verbose:
        yield lambda stage, done: None
        return
    columns = TextColumn("{task.description:28}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=notices, transient=True, disable=not notices.is_terminal) as progress:
        task = progress.add_task("")
        last_stage = ""

        def report(stage: str, done: float) -> None:
            nonlocal last_stage
            if stage != last_stage and not notices.is_terminal:
                notices.print(stage)
            last_stage = stage
            progress.update(task, description=stage, completed=min(100 * done, 99))  # 100 would stop the clock

        yield report
