"""Transitions that know their episodes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

NONE = -1  # in place of a transition's number, before the start of an episode
_STRETCH_ROWS = 1_000  # a long log is sampled in stretches, so that few transitions lose their past
_ROUNDING = 1e-6  # relative: an observation may be logged once in 32 bits and once in 64


@dataclass(frozen=True)
class Trajectories:
    """Each array has a row for each transition."""

    observations: np.ndarray
    actions: np.ndarray
    next_observations: np.ndarray
    rewards: np.ndarray  # any number of columns
    previous: np.ndarray  # the transition before it in its episode, or NONE
    outcome_names: list[str]  # of the observation's values, and then of the rewards

    def __len__(self) -> int:
        return len(self.previous)

    @property
    def outcomes(self) -> np.ndarray:
        """The change of the observation, and the rewards."""
        return np.hstack([self.next_observations - self.observations, self.rewards])

    @cached_property
    def varying_outcomes(self) -> list[int]:
        """The positions of the outcomes that are not constant."""
        return np.flatnonzero(np.ptp(self.outcomes, axis=0) > 0).tolist()

    def at_most(self, n_rows: int, rng: np.random.Generator) -> "Trajectories":
        """A sample of a longer log."""
        if len(self) <= n_rows:
            return self
        by_episode = np.argsort(self._episodes(), kind="stable")
        stretches = np.arange(len(self)) // _STRETCH_ROWS
        chosen = rng.permutation(stretches[-1] + 1)[: n_rows // _STRETCH_ROWS]
        rows = by_episode[np.isin(stretches, chosen)]
        return replace(
            self,
            observations=self.observations[rows],
            actions=self.actions[rows],
            next_observations=self.next_observations[rows],
            rewards=self.rewards[rows],
            previous=renumbered(self.previous, rows),
        )

    def _episodes(self) -> np.ndarray:
        """A number for each transition's episode."""
        rows = np.flatnonzero(self.previous != NONE)
        links = coo_array((np.ones(len(rows)), (rows, self.previous[rows])), shape=(len(self), len(self)))
        return connected_components(links, directed=False)[1]


def names_of_values(name: str, size: int) -> list[str]:
    """For the outcomes that one part of an observation, or the reward, gives."""
    return [name] if size == 1 else [f"{name}[{index}]" for index in range(size)]


def renumbered(previous: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`previous` for a log of only these rows, in this order."""
    positions = np.full(len(previous) + 1, NONE)  # NONE indexes the extra one
    positions[rows] = np.arange(len(rows))
    return positions[previous[rows]]


def chain(observations: np.ndarray, next_observations: np.ndarray) -> np.ndarray:
    """For each transition, the one that ended in its observation, or NONE.

    That is the row above. Failing that it is any other row, if no third one starts or ends in the same observation.
    So the rows of several environments may take turns, or be shuffled.
    """
    rows = np.arange(len(observations))
    starts = pd.Series(rows, _hashes(observations))
    ends = pd.Series(rows, _hashes(next_observations))
    sole_ends = ends[~ends.index.duplicated(keep=False)]
    elsewhere = sole_ends.reindex(starts.index, fill_value=NONE).to_numpy()
    previous = np.where(starts.index.duplicated(keep=False) | (elsewhere == rows), NONE, elsewhere)

    follows = np.isclose(observations[1:], next_observations[:-1], rtol=_ROUNDING, atol=0).all(1)
    previous[1:][follows] = rows[:-1][follows]
    return previous


def correlations(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of each left column with each right one. A constant column has zeros."""
    return _unit_columns(left).T @ _unit_columns(right)


def _hashes(rows: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(rows), index=False).to_numpy()


def _unit_columns(values: np.ndarray) -> np.ndarray:
    """Centred and of length 1, or zero if constant."""
    scaled = values / np.abs(values).max(0).clip(min=np.finfo(float).tiny)  # so that no square overflows
    centred = scaled - scaled.mean(0)
    return centred / np.linalg.norm(centred, axis=0).clip(min=_ROUNDING)
