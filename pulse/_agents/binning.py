"""An agent's bins: those of the reward, and when a refit may keep the earlier ones."""

import numpy as np

from pulse._data.alphabet import Alphabet

MIN_GAIN_SHARE = 1 / 3  # of the spread within all bins, for a further cut; on a normal reward, none removes as much
MAX_WORSENING = 1.5  # of earlier bins against fresh ones: in the size of the fullest, and in the standard deviation


def with_jackpots_apart(bins: Alphabet, rewards: np.ndarray) -> Alphabet:
    """A planner sees only each bin's mean, and quantiles would put a rare large reward in with ordinary ones."""
    ordered = np.sort(rewards)
    edges = list(bins.edges)
    for _ in bins.labels:
        gain, edge = max(map(_best_cut, _parts(edges, ordered)))
        if gain <= MIN_GAIN_SHARE * _spread(edges, ordered):
            break
        edges = sorted([*edges, edge])
    return Alphabet.from_edges(edges)


def still_fit(earlier: Alphabet, fresh: Alphabet, values: np.ndarray) -> bool:
    """Whether the earlier bins tell these values apart about as well as fresh ones. In a changed world they may not."""
    if not earlier.numeric:
        return False
    ordered = np.sort(values[np.isfinite(values)])
    fullest, fresh_fullest = (max(map(len, _parts(bins.edges, ordered)), default=0) for bins in (earlier, fresh))
    spread, fresh_spread = (_spread(bins.edges, ordered) for bins in (earlier, fresh))
    return fullest <= MAX_WORSENING * fresh_fullest and spread <= MAX_WORSENING**2 * fresh_spread


def _parts(edges: list[float], ordered: np.ndarray) -> list[np.ndarray]:
    return [part for part in np.split(ordered, np.searchsorted(ordered, edges)) if len(part)]


def _spread(edges: list[float], ordered: np.ndarray) -> float:
    """The sum of squares within the bins."""
    return sum(len(part) * float(part.var()) for part in _parts(edges, ordered))


def _best_cut(ordered: np.ndarray) -> tuple[float, float]:
    """The most that one edge can take from the sum of squares, and that edge."""
    below = np.flatnonzero(np.diff(ordered)) + 1
    if not len(below):
        return 0, 0
    gains = np.cumsum(ordered - ordered.mean())[below - 1] ** 2 * len(ordered) / below / (len(ordered) - below)
    low, high = ordered[below[gains.argmax()] - 1 :][:2].tolist()
    rounded_middles = (float(f"{(low + high) / 2:.{digits}e}") for digits in range(17))  # the shortest first
    return float(gains.max()), next((edge for edge in rounded_middles if low < edge <= high), high)
