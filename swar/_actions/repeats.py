"""Finds the values of an observation that only repeat earlier commands, as many robots' do."""

from typing import NamedTuple

import numpy as np

from swar._actions.trajectories import Trajectories, correlations

_MIN_COPY_CORRELATION = 0.999
_MIN_CLIPPED_CORRELATION = 0.8  # of a copy that is clipped to the action's bounds


class Command(NamedTuple):
    """What one dimension was told, `lag` steps before a transition."""

    dimension: int
    lag: int


def find_repeats(log: Trajectories) -> dict[int, Command]:
    """The columns of the observation that repeat a command, each with that command."""
    repeats: dict[int, Command] = {}
    sources = log.actions
    commands = [Command(dimension, 0) for dimension in range(log.actions.shape[1])]
    while commands:  # a repeat of a repeat is one step older
        newest = {
            column: commands[source]._replace(lag=commands[source].lag + 1)
            for column, source in _copies(log.next_observations, sources).items()
            if column not in repeats
        }
        repeats |= newest
        sources = log.observations[:, list(newest)]
        commands = list(newest.values())
    return repeats


def _copies(values: np.ndarray, sources: np.ndarray) -> dict[int, int]:
    """For each column of `values` that copies a source, in any units, that source."""
    strengths = np.abs(correlations(values, sources))
    copies = {}
    for column in np.flatnonzero(strengths.max(1) > _MIN_CLIPPED_CORRELATION).tolist():
        source = int(strengths[column].argmax())
        copy = values[:, column]
        unclipped = (copy > copy.min()) & (copy < copy.max())
        strength = strengths[column, source]
        if unclipped.any():
            strength = max(strength, abs(correlations(copy[unclipped, None], sources[unclipped, source, None]).item()))
        if strength > _MIN_COPY_CORRELATION:
            copies[column] = source
    return copies
