"""Options that take a number or a word."""

from typing import Any


def steps_or_duration(horizon: str) -> Any:
    try:
        return int(horizon)
    except ValueError:
        return horizon


def penalty(l1: str) -> Any:
    try:
        return float(l1)
    except ValueError:
        return l1
