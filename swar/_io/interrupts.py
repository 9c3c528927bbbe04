"""Ctrl-C ends a command quietly, with status 130.

KeyboardInterrupt does not do that alone. Inside an import, an extension may print it, turn it into an ImportError or
abort. A finalizer prints and drops it, and DuckDB raises an error of its own instead.
"""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

INTERRUPTED = 130  # the status
_RETRY_SECONDS = 0.02


def exit_on_ctrl_c() -> None:
    """From now on, and without any cleaning up."""
    _handle_ctrl_c(_exit_at_once)


@contextmanager
def exiting_on_ctrl_c() -> Iterator[None]:
    """For a slow import in the midst of work that has nothing to clean up yet."""
    before = signal.getsignal(signal.SIGINT)
    exit_on_ctrl_c()
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def unwinding_on_ctrl_c() -> Iterator[None]:
    """For work that must clean up. Ctrl-C raises KeyboardInterrupt, once no import is running. A second one exits."""
    was_pressed = False
    report_unraisable = sys.unraisablehook

    def on_ctrl_c(number: int, frame: FrameType | None) -> None:
        nonlocal was_pressed
        was_pressed = True
        exit_on_ctrl_c()
        _raise_outside_imports(number, frame)

    def on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        if was_pressed and unraisable.exc_type is KeyboardInterrupt:
            _raise_later()
        else:
            report_unraisable(unraisable)

    sys.unraisablehook = on_unraisable
    try:
        _handle_ctrl_c(on_ctrl_c)
        yield
    finally:
        exit_on_ctrl_c()
        sys.unraisablehook = report_unraisable
        if was_pressed:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            sys.exit(INTERRUPTED)  # whatever has become of the exception


def unwind_on_termination() -> None:
    """So that scratch files are removed."""
    for each in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(each) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(each, lambda number, _: sys.exit(128 + number))


def _handle_ctrl_c(handler: Callable[[int, FrameType | None], None]) -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is in a shell's background job
        signal.signal(signal.SIGINT, handler)


def _exit_at_once(_number: int, _frame: FrameType | None) -> None:
    os._exit(INTERRUPTED)


def _raise_outside_imports(_number: int, frame: FrameType | None) -> None:
    if not _is_importing(frame):
        raise KeyboardInterrupt
    _raise_later()


def _raise_later() -> None:
    signal.signal(signal.SIGALRM, _raise_outside_imports)
    signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)


def _is_importing(frame: FrameType | None) -> bool:
    while frame is not None:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            return True
        frame = frame.f_back
    return False
