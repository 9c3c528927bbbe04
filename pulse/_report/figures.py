"""Counts, shares and times as text."""

from typing import Any

import pandas as pd

from pulse._conditions.words import duration_in_words, printable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    if 0 < share < 1e-4:
        return f"1 in {float(f'{1 / share:.2g}'):,.0f}"
    return f"{100 * share:.2g}%" if 0 < share < 0.01 else f"{share:.1%}"


def chance_in_words(chance: float) -> str:
    """A forecast is never certain, and its far decimals mean nothing."""
    if chance < 1e-4:
        return "< 0.01%"
    return "> 99.9%" if chance > 0.999 else percent(chance)


def amount_in_words(amount: float) -> str:
    """To four digits, but a large one in full."""
    return f"{amount:,.0f}" if 1e3 <= abs(amount) < 1e15 else f"{amount:.4g}"


def moment_in_words(moment: Any) -> str:
    if isinstance(moment, pd.Timestamp):
        return str(moment).removesuffix(":00")
    if isinstance(moment, pd.Timedelta) and moment >= pd.Timedelta(0):
        return duration_in_words(moment)
    return printable(round(moment, 9) if isinstance(moment, float) else moment)
