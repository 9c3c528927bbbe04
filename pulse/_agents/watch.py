"""A fit's time budget, and its progress."""

import math
from collections.abc import Callable
from time import monotonic

SECONDS_BETWEEN_REPORTS = 1


class Watch:
    """A stopwatch. It tells a search when to stop, and passes on at most one message a second."""

    def __init__(self, max_seconds: float | None, say: Callable[[str], None]) -> None:
        self.was_cut_short = False
        self._say = say
        self._end = monotonic() + (math.inf if max_seconds is None else max_seconds)
        self._end_of_part = self._end
        self._last_report = -math.inf

    def begin_part(self, share: float) -> None:
        """Until the next part begins, only this share of the time that is left may be used."""
        now = monotonic()
        self._end_of_part = now + share * (self._end - now)

    def must_stop(self) -> bool:
        """Ask only while there is work left to do."""
        is_late = monotonic() >= self._end_of_part
        self.was_cut_short |= is_late
        return is_late

    def report(self, message: str) -> None:
        if monotonic() - self._last_report >= SECONDS_BETWEEN_REPORTS:
            self._last_report = monotonic()
            self._say(message)
