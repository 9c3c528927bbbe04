"""The usual answers to the question that `pulse.graph` answers: PCMCI, and LightGBM on window counts."""

import time
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

from bench.pulse.boosting import COMMON

Pairs = set[tuple[str, str]]

WINDOW_ENDS = np.array([0, 3, 10, 33, 108, 347, 1_118, 3_600])  # in steps: seven windows, each about 3.2 times the last


class Score(NamedTuple):
    f1: float
    seconds: float
    level: float


def f1(found: Pairs, truth: Pairs) -> float:
    return 2 * len(found & truth) / (len(found) + len(truth))


def pcmci_at_best_level(episodes: list[pd.DataFrame], horizon: int, truth: Pairs) -> Score:
    """One run with partial correlations. Its p-values are then cut wherever the truth says is best."""
    began = time.process_time()
    arrays = dict(enumerate(each.to_numpy(float) for each in episodes))
    data = DataFrame(arrays, analysis_mode="multiple" if len(arrays) > 1 else "single")
    p_values = PCMCI(data, ParCorr()).run_pcmci(tau_min=1, tau_max=horizon)["p_matrix"][:, :, 1:].min(axis=2)
    seconds = time.process_time() - began
    names = episodes[0].columns

    def score(level: float) -> Score:
        found = {(names[source], names[target]) for source, target in np.argwhere(p_values <= level)}
        return Score(f1(found, truth), seconds, level)

    return max(map(score, np.unique(p_values)))


def binned(events: pd.DataFrame, width: float) -> list[pd.DataFrame]:
    """For each device, the count of each kind of event in each bin."""
    kinds, names = pd.factorize(events["event"], sort=True)
    devices = pd.factorize(events["device"])[0]
    bins = (events["time"] // width).to_numpy(int)
    counts = np.zeros((devices.max() + 1, bins.max() + 1, len(names)))
    np.add.at(counts, (devices, bins, kinds), 1)
    return [pd.DataFrame(each, columns=names) for each in counts]


class WindowCounts(NamedTuple):
    counts: np.ndarray  # distinct rows x (kinds x windows)
    outcomes: np.ndarray  # distinct rows x kinds: whether it occurs
    weights: np.ndarray  # the steps that each row stands for


def window_counts(devices: np.ndarray, steps: np.ndarray, kinds: np.ndarray) -> WindowCounts:
    """Every step from each device's first event to its last. Devices and kinds are numbered from 0."""
    stride = steps.max() + WINDOW_ENDS[-1] + 2  # one line of time, on which no window reaches another device
    moments = devices * stride + steps
    stops = pd.Series(moments).groupby(devices).max().to_numpy() + 1
    # A row changes only at an event, and where one enters or leaves a window.
    starts = np.unique(np.r_[moments, (moments[:, None] + WINDOW_ENDS + 1).ravel()])
    lengths = np.diff(starts, append=starts[-1])
    is_in_log = starts < stops[starts // stride]
    starts = starts[is_in_log]

    n_kinds = kinds.max() + 1
    rows = np.empty((len(starts), n_kinds, len(WINDOW_ENDS)), np.uint16)  # the outcome, and then the windows
    for kind in range(n_kinds):
        own = np.sort(moments[kinds == kind])
        before = np.array([np.searchsorted(own, starts - end) for end in (-1, *WINDOW_ENDS)])
        rows[:, kind] = -np.diff(before, axis=0).T
    rows[:, :, 0] = rows[:, :, 0] > 0
    as_bytes = rows.reshape(len(rows), -1).view(f"V{rows[0].nbytes}").ravel()
    _, firsts, merged = np.unique(as_bytes, return_index=True, return_inverse=True)
    counts = rows[firsts, :, 1:].reshape(len(firsts), -1).astype(np.float32)
    return WindowCounts(counts, rows[firsts, :, 0], np.bincount(merged, lengths[is_in_log]))


def boost_each_kind(table: WindowCounts) -> list[lightgbm.Booster]:
    """The default 100 trees for each kind, on rows that are binned once."""
    # Unbounded, a leaf's Newton step on events so rare overshoots, and the fit diverges.
    settings = COMMON | {"objective": "binary", "max_delta_step": 5}
    rows = lightgbm.Dataset(table.counts, table.outcomes[:, 0], weight=table.weights, params=settings).construct()
    return [lightgbm.train(settings, rows.set_label(outcome)) for outcome in table.outcomes.T]
