"""Finds the cycles of a target, which a log may have without any calendar to name them."""

from collections.abc import Iterable, Iterator

import numpy as np

MAX_STEPS = 2**16  # that are looked at
NEIGHBOURS = 32  # frequencies that share one level of background
MIN_PEAK = 24  # times the background's median, which noise seldom reaches. A needless cycle only costs time
MIN_TURNS = 8  # a slower cycle is no different from a drift
TURNS_ERROR = 0.25  # within which a peak tells the number of turns
MAX_CYCLES = 6


def periods(series: Iterable[np.ndarray], n_steps: int) -> list[float]:
    """In steps, of the strongest sharp peaks in the spectra of these series, each of which has so many steps."""
    peaks = sorted((peak for each in series for peak in _peaks(each)), reverse=True)
    found: list[float] = []
    for _, turns in peaks[:MAX_CYCLES]:
        # A week must stay in phase with its days, and a whole number of steps does so over a far longer log.
        multiples = (unit * max(round(n_steps / turns / unit), 1) for unit in [*found[:1], 1])
        fitting = (period for period in multiples if abs(n_steps / period - turns) < TURNS_ERROR)
        found.append(next(fitting, n_steps / turns))
    return list(dict.fromkeys(found))


def _peaks(series: np.ndarray) -> Iterator[tuple[float, float]]:
    """Each one's height, and its number of turns."""
    spectrum = np.fft.rfft(series - series.mean())
    if not (n_frequencies := max(len(spectrum) - 2, 0) // NEIGHBOURS * NEIGHBOURS):
        return
    power = np.abs(spectrum[1 : 1 + n_frequencies]) ** 2
    background = np.repeat(np.median(power.reshape(-1, NEIGHBOURS), axis=1), NEIGHBOURS)
    for turns in 1 + np.flatnonzero(power > MIN_PEAK * background + 1e-9 * power.sum()):
        below, peak, above = spectrum[turns - 1 : turns + 2]
        if turns >= MIN_TURNS and abs(peak) > max(abs(below), abs(above)):
            shift = ((below - above) / (2 * peak - below - above)).real  # Jacobsen's estimate, between frequencies
            yield float(abs(peak)), float(turns + np.clip(shift, -0.5, 0.5))
