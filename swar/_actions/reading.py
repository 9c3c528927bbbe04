"""Reads the arguments of `ActionSelector`: arrays, tables and dicts, from one environment or several."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from swar._actions.trajectories import NONE, Trajectories, chain, correlations, names_of_values
from swar._io.frames import as_pandas

MAX_DIMENSIONS = 10_000  # of an observation, and of an action
_MAX_CORRELATION_GAP = 0.3  # between one copy of an environment and the mean of all, in what an action moves

Rows = ArrayLike | Mapping[str, Any] | Sequence[Mapping[str, Any]]
Parts = dict[tuple[Hashable, ...], np.ndarray]  # of one argument, by the keys that lead to each


def read_log(
    observations: Rows, actions: ArrayLike, next_observations: Rows, rewards: ArrayLike | None
) -> Trajectories:
    keys = keys_of(observations)
    before = _parts(observations, "observations", keys)
    after = _parts(next_observations, "next_observations", keys)
    taken = _parts(actions, "actions")
    paid = {} if rewards is None else _parts(rewards, "rewards")
    n_envs = _count_environments(before, taken, after, paid)

    observation_rows = _joined(before, "observations", n_envs)
    next_rows = _joined(after, "next_observations", n_envs)
    action_rows = _joined(taken, "actions", n_envs)
    reward_rows = _joined(paid, "rewards", n_envs) if paid else observation_rows[:, :0]
    if observation_rows.shape != next_rows.shape:
        shapes = f"{observation_rows.shape} and {next_rows.shape}"
        raise ValueError(f"observations and next_observations differ in shape: {shapes}.")
    if not len(observation_rows) == len(action_rows) == len(reward_rows):
        counts = f"{len(observation_rows):,} observations, {len(action_rows):,} actions"
        if paid:
            counts += f" and {len(reward_rows):,} rewards"
        raise ValueError(f"There are {counts}.")

    if n_envs is not None:
        whole_buffer = [observation_rows, action_rows, next_rows, reward_rows]
        observation_rows, action_rows, next_rows, reward_rows = _without_unwritten_steps(whole_buffer, n_envs)
    previous = chain(observation_rows, next_rows)
    previous[:: len(previous) // (n_envs or 1)] = NONE  # each environment's first step
    names = _value_names(before, n_envs) + _value_names(paid, n_envs)
    return Trajectories(observation_rows, action_rows, next_rows, reward_rows, previous, names)


def read_rows(values: Rows, name: str, keys: list[str] | None = None) -> np.ndarray:
    """A flat row for each entry of a batch."""
    return _joined(_parts(values, name, keys), name, None)


def keys_of(values: Rows) -> list[str] | None:
    """The keys of a dict, or the columns of a DataFrame if they are all text."""
    table = _by_key(values)
    named = isinstance(table, pd.DataFrame) and all(isinstance(column, str) for column in table)
    return list(table) if named or isinstance(table, Mapping) else None


def _by_key(values: Any) -> Any:
    """Turns a list of dicts into a dict of lists."""
    is_list = isinstance(values, list | tuple | np.ndarray) and np.iterable(values) and len(values) > 0
    if is_list and all(isinstance(entry, Mapping) and entry.keys() == values[0].keys() for entry in values):
        return {key: [entry[key] for entry in values] for key in values[0]}
    return as_pandas(values)


def _parts(values: Any, name: str, keys: list[str] | None = None) -> Parts:
    """Arrays by name. A table that shares no name with `keys`, as next_x and next_y, is read in order."""
    values = _by_key(values)
    if isinstance(values, Mapping) and keys is None:
        raise ValueError(f"{name} must be an array of flat rows here, not a dict. Use gymnasium.spaces.flatten.")
    if keys is None or not (isinstance(values, Mapping) or set(keys) & set(keys_of(values) or ())):
        return {(name.removesuffix("s"),): _numbers(values, name)}
    if not set(keys) <= set(values):
        raise ValueError(f"{name} must have all of {keys}, but have {list(values)}.")
    return {path: array for key in keys for path, array in _leaves(values[key], (key,), f"{name}[{key!r}]").items()}


def _leaves(values: Any, path: tuple[Hashable, ...], name: str) -> Parts:
    """The arrays of a dict within a dict, in the order of their names."""
    values = _by_key(values)
    if not isinstance(values, Mapping):
        return {path: _numbers(values, name)}
    branches = (_leaves(values[key], (*path, key), f"{name}[{key!r}]") for key in sorted(values, key=str))
    return {leaf: array for branch in branches for leaf, array in branch.items()}


def _numbers(values: Any, name: str) -> np.ndarray:
    if np.isscalar(values) or getattr(values, "ndim", None) == 0:
        raise ValueError(f"{name} must be a batch, with an entry for each row, not the single value {values!r:.40}.")
    return check_array(values, ensure_2d=False, allow_nd=True, dtype=[np.float64, np.float32], input_name=name)


def _count_environments(before: Parts, taken: Parts, after: Parts, paid: Parts) -> int | None:
    """A replay buffer's arrays all begin with the axes (steps, environments). None for a log of other shapes."""
    (actions,) = taken.values()
    leading_axes = {array.shape[:2] for parts in (before, taken, after, paid) for array in parts.values()}
    if actions.ndim < 3 or len(leading_axes) > 1:
        return None
    n_envs = actions.shape[1]
    if paid or [part.shape for part in before.values()] != [part.shape for part in after.values()]:
        return n_envs
    # Without rewards, one robot's matrices have the same shapes. But their rows, unlike copies, seldom respond alike.
    rows = (np.split(_joined(parts, "The arguments", n_envs), n_envs) for parts in (before, taken, after))
    responses = np.array([correlations(end - start, sent) for start, sent, end in zip(*rows, strict=True)])
    return n_envs if np.abs(responses - responses.mean(0)).max() < _MAX_CORRELATION_GAP else None


def _joined(parts: Parts, name: str, n_envs: int | None) -> np.ndarray:
    """With several environments, all of the first one's rows come first."""
    arrays = [array if n_envs is None else np.concatenate(array.swapaxes(0, 1)) for array in parts.values()]
    width = sum(array[0].size for array in arrays)
    if width > MAX_DIMENSIONS:
        raise ValueError(f"{name} have {width:,} values each; the limit is {MAX_DIMENSIONS:,}.")
    if len({len(array) for array in arrays}) > 1:
        lengths = dict(zip(map(_dotted, parts), map(len, arrays), strict=True))
        raise ValueError(f"The parts of {name} differ in length: {lengths}.")
    return np.concatenate([array.reshape(len(array), -1) for array in arrays], 1, dtype=np.float64)


def _without_unwritten_steps(columns: list[np.ndarray], n_envs: int) -> list[np.ndarray]:
    """A replay buffer that is not full ends in zeros."""
    is_written = np.any([rows.any(1) for rows in columns], axis=0).reshape(n_envs, -1).any(0)
    if not is_written.any():
        raise ValueError("The replay buffer is empty: it holds nothing but zeros.")
    is_in_log = np.arange(len(is_written)) <= np.flatnonzero(is_written)[-1]
    return [rows[np.tile(is_in_log, n_envs)] for rows in columns]


def _value_names(parts: Parts, n_envs: int | None) -> list[str]:
    names = []
    for path, array in parts.items():
        names += names_of_values(_dotted(path), array[0].size // (n_envs or 1))
    return names


def _dotted(path: tuple[Hashable, ...]) -> str:
    return ".".join(map(str, path))
