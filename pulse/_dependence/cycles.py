"""Finds the cycles of a target, which a log may have without any calendar to name them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

MAX_STEPS = 2**16  # that are looked at
NEIGHBOURS = 32  # frequencies that share one level of background
MIN_PEAK = 24  # times the background's median, which noise seldom reaches. A needless cycle only costs time
MIN_TURNS = 8  # a slower cycle is no different from a drift
TURNS_ERROR = 0.25  # within which a peak tells the number of turns
MAX_PEAKS = 4  # that get a cycle of their own
MAX_HARMONICS = 12  # that their common cycle must explain


def periods(series: Iterable[np.ndarray], n_steps: int) -> list[float]:
    """In steps, of the strongest sharp peaks in the spectra of these series, each of which has so many steps."""
    peaks = [turns for _, turns in sorted((peak for each in series for peak in _peaks(each)), reverse=True)]
    if not peaks:
        return []
    common = _common_period(peaks[:MAX_HARMONICS], n_steps)
    if common is None:
        return list(dict.fromkeys(_whole(n_steps / turns, turns, n_steps) for turns in peaks[:MAX_PEAKS]))
    strongest = common / round(peaks[0] * common / n_steps)
    return list(dict.fromkeys([strongest, common]))


def _common_period(peaks: Sequence[float], n_steps: int) -> float | None:
    """The shortest of which all peaks are harmonics: a week has days, and a rugged day has many shorter waves."""
    for harmonic in range(1, int(peaks[0] / MIN_TURNS) + 1):
        turns = peaks[0] / harmonic
        harmonics = np.round(np.divide(peaks, turns)).clip(1)
        turns = np.dot(harmonics, peaks) / np.dot(harmonics, harmonics)
        if np.abs(harmonics * turns - peaks).max() < 2 * TURNS_ERROR:
            return _whole(n_steps / turns, turns * harmonics.max(), n_steps * harmonics.max())
    return None


def _whole(period: float, turns: float, n_steps: float) -> float:
    """A whole number if that makes as many turns in those steps, since it then stays in phase over a longer log."""
    return round(period) if abs(n_steps / round(period) - turns) < TURNS_ERROR else float(period)


def _peaks(series: np.ndarray) -> Iterator[tuple[float, float]]:
    """Each one's height, and its number of turns."""
    if len(series) < 2 * NEIGHBOURS:
        return
    spectrum = np.fft.rfft(series - series.mean())
    power = np.abs(spectrum) ** 2
    in_groups = np.pad(power, (0, -len(power) % NEIGHBOURS), "reflect").reshape(-1, NEIGHBOURS)
    background = np.repeat(np.median(in_groups, axis=1), NEIGHBOURS)[: len(power)]
    spectrum = np.append(spectrum, spectrum[len(series) - len(spectrum)].conjugate())  # it is symmetric
    rounding = 1e-9 * power.sum()
    for turns in np.flatnonzero(power > MIN_PEAK * background + rounding):
        if turns < MIN_TURNS:
            continue
        below, peak, above = spectrum[turns - 1 : turns + 2]
        if abs(peak) > abs(below) and abs(peak) >= abs(above):
            shift = ((below - above) / (2 * peak - below - above)).real  # Jacobsen's estimate, between frequencies
            yield float(abs(peak)), float(turns + np.clip(shift, -0.5, 0.5))
