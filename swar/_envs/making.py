"""Environments from their ids, for the command line."""

from functools import partial

import gymnasium as gym

from swar._envs.stepping import Env
from swar._envs.wrappers import RedundantActions


def make_env(env_id: str, redundant: int = 0) -> gym.Env:
    try:
        env = gym.make(env_id)
    except gym.error.DependencyNotInstalled as error:
        raise ValueError(f"{error} For Box2D and MuJoCo: pip install 'swar-pulse[envs]'") from error
    except (gym.error.Error, ImportError, TypeError, ValueError) as error:
        raise ValueError(f"Cannot make the environment {env_id!r}: {error}") from error
    return RedundantActions(env, redundant) if redundant else env


def make_envs(env_id: str, redundant: int, count: int) -> Env:
    make = partial(make_env, env_id, redundant)
    return make() if count == 1 else gym.vector.SyncVectorEnv([make] * count)
