"""Finds the cycles of a target, which a log may have without any calendar to name them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

MAX_STEPS = 2**16  # the longest series whose spectrum is taken
# Frequencies that share one level of background. Few follow a drift's steep spectrum, and many give a steady median.
NEIGHBOURS = (32, 128)
MIN_PEAK = 24  # times that median, which noise reaches in about one series of 100
MIN_TURNS = 8  # a slower cycle is no different from a drift
MAX_TURNS_ERROR = 0.5  # within which the weakest peak tells the number of turns
MIN_TURNS_ERROR = 0.1  # likewise the strongest, since its size may drift
MAX_PEAKS = 4  # the strongest peaks get a cycle each, if they have none in common
MAX_HARMONICS = 12  # the strongest peaks, which a common cycle must explain
MAX_WHOLE_MULTIPLE = 128  # in steps


class _Peak(NamedTuple):
    height: float
    turns: float  # how often its wave repeats in the series
    error: float  # by how many turns that may be off


def periods(series: Iterable[np.ndarray], n_steps: int) -> list[float]:
    """The periods, in steps, of the strongest sharp peaks in the spectra of these series of `n_steps` each."""
    peaks = sorted((peak for each in series for peak in _peaks(each)), reverse=True)[:MAX_HARMONICS]
    if not peaks:
        return []
    common = _common_period(peaks, n_steps)
    if common is None:
        return list(dict.fromkeys(_whole(n_steps / peak.turns, [peak], n_steps) for peak in peaks[:MAX_PEAKS]))
    strongest = common / round(peaks[0].turns * common / n_steps)
    return list(dict.fromkeys([strongest, common]))


def _common_period(peaks: Sequence[_Peak], n_steps: int) -> float | None:
    """The shortest period of which all peaks are harmonics: a week has days, and a rugged day has shorter waves."""
    _, turns, errors = np.transpose(peaks)
    for harmonic in range(1, int(turns[0] / MIN_TURNS) + 1):
        harmonics = np.round(turns * harmonic / turns[0]).clip(1)
        weights = harmonics / errors**2
        period = n_steps * np.dot(weights, harmonics) / np.dot(weights, turns)
        if _explains(period, peaks, n_steps):
            return _whole(period, peaks, n_steps)
    return None


def _whole(period: float, peaks: Sequence[_Peak], n_steps: int) -> float:
    """A whole number of steps if one fits as well, since it then stays in phase over a longer log.

    It may be a multiple: a wave of 7/3 steps is a part of a week, whose other waves were too weak to show.
    """
    multiples = period * np.arange(1, max(MAX_WHOLE_MULTIPLE // period, 1) + 1)
    return next((round(each) for each in multiples.tolist() if _explains(round(each), peaks, n_steps)), float(period))


def _explains(period: float, peaks: Sequence[_Peak], n_steps: int) -> bool:
    """Whether every peak is a harmonic of it."""
    turns = n_steps / period
    return all(abs(max(round(peak.turns / turns), 1) * turns - peak.turns) < peak.error for peak in peaks)


def _peaks(series: np.ndarray) -> Iterator[_Peak]:
    if len(series) < 2 * min(NEIGHBOURS):
        return
    spectrum = np.fft.rfft(series - series.mean())
    power = np.abs(spectrum) ** 2
    rounding = 1e-9 * power.sum()
    least_power = MIN_PEAK * np.maximum(*(_medians(power, size) for size in NEIGHBOURS)) + rounding
    spectrum = np.append(spectrum, spectrum[len(series) - len(spectrum)].conjugate())  # it is symmetric
    for turns in np.flatnonzero(power > least_power):
        if turns < MIN_TURNS:
            continue
        below, peak, above = spectrum[turns - 1 : turns + 2]
        if abs(peak) > abs(below) and abs(peak) >= abs(above):
            shift = ((below - above) / (2 * peak - below - above)).real  # Jacobsen's estimate, between frequencies
            error = max(MAX_TURNS_ERROR * np.sqrt(least_power[turns] / power[turns]), MIN_TURNS_ERROR)
            yield _Peak(float(abs(peak)), float(turns + np.clip(shift, -0.5, 0.5)), float(error))


def _medians(power: np.ndarray, size: int) -> np.ndarray:
    """For each frequency, the median power in its group of this size."""
    in_groups = np.pad(power, (0, -len(power) % size), "reflect").reshape(-1, size)
    return np.repeat(np.median(in_groups, axis=1), size)[: len(power)]
