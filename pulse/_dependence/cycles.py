"""Finds the cycles of a target in a log that has no calendar to name them."""

import numpy as np

MAX_STEPS = 2**16  # that are looked at
NEIGHBOURS = 32  # frequencies that share one level of background
MIN_PEAK = 24  # times the background's median: noise has such a peak in about one log of ten
MIN_TURNS = 8  # a slower cycle is no different from a drift
MAX_CYCLES = 6


def peaks(errors: np.ndarray) -> list[tuple[float, float]]:
    """The height and the period of each sharp peak in the spectrum of one term's errors, which are per step."""
    n_steps = len(errors)
    spectrum = np.fft.rfft(errors - errors.mean())
    n_frequencies = (len(spectrum) - 2) // NEIGHBOURS * NEIGHBOURS
    power = np.abs(spectrum[1 : 1 + n_frequencies]) ** 2
    background = np.repeat(np.median(power.reshape(-1, NEIGHBOURS), axis=1), NEIGHBOURS) if n_frequencies else power
    found = []
    for turns in 1 + np.flatnonzero(power > MIN_PEAK * background + 1e-9 * power.sum()):
        below, peak, above = spectrum[turns - 1 : turns + 2]
        if turns >= MIN_TURNS and abs(peak) >= max(abs(below), abs(above)):
            shift = ((below - above) / (2 * peak - below - above)).real  # Jacobsen's estimate, between frequencies
            found.append((float(abs(peak)), _period(n_steps, turns + np.clip(shift, -0.5, 0.5))))
    return found


def strongest_periods(found: list[tuple[float, float]]) -> list[float]:
    return list(dict.fromkeys(period for _, period in sorted(found, reverse=True)))[:MAX_CYCLES]


def _period(n_steps: int, turns: float) -> float:
    """A whole number if that fits too, since it then stays in phase over a far longer log."""
    whole = max(round(n_steps / turns), 2)
    return whole if abs(n_steps / whole - turns) < 0.25 else n_steps / turns
