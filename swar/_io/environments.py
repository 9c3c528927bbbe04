"""Environments from their ids, and what both packages must know of vector environments."""

import sys
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from swar._io.extras import needs_extra


def env_from_id(env_id: str) -> gym.Env:
    try:
        return gym.make(env_id)
    except (gym.error.Error, ImportError, TypeError, ValueError) as error:
        if lacks_simulator(error):
            raise ValueError(needs_extra(env_id, "envs")) from error
        lacks_module = isinstance(error, ModuleNotFoundError) and ":" in env_id
        advice = " For a file in this folder, put PYTHONPATH=. before the command." if lacks_module else ""
        raise ValueError(f"Cannot make the environment {env_id!r}: {error}{advice}") from error


def lacks_simulator(error: BaseException) -> bool:
    """Whether Gymnasium misses a part of Box2D or MuJoCo, which the envs extra installs."""
    is_missing = isinstance(error, gym.error.DependencyNotInstalled)
    return is_missing and any(simulator in str(error).lower() for simulator in ("box2d", "mujoco"))


def is_sb3_vec_env(env: object) -> bool:
    """Stable-Baselines3 is no dependency, and whoever has a `VecEnv` has imported it."""
    module = sys.modules.get("stable_baselines3.common.vec_env")
    return module is not None and isinstance(env, module.VecEnv)


def autoreset_mode_of(env: VectorEnv) -> AutoresetMode:
    # Older Gymnasium vectorisers write their mode into metadata that all environments of a class share.
    stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))


def final_observations(info: Any, ended: np.ndarray) -> Iterator[tuple[int, Any, Any]]:
    """Under same-step autoreset: for each copy that has ended, its index, and the container and the key that hold
    its last observation."""
    for index in np.flatnonzero(ended).tolist():
        yield (index, info[index], "final_obs") if isinstance(info, list) else (index, info["final_obs"], index)
