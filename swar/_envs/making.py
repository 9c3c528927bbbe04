"""Environments from their ids, for the command line."""

from functools import partial

import gymnasium as gym

from swar._envs.stepping import Env
from swar._envs.wrappers import RedundantActions
from swar._io.environments import env_from_id


def make_env(env_id: str, redundant: int = 0) -> gym.Env:
    env = env_from_id(env_id)
    return RedundantActions(env, redundant) if redundant else env


def make_envs(env_id: str, redundant: int, count: int) -> Env:
    make = partial(make_env, env_id, redundant)
    return make() if count == 1 else gym.vector.SyncVectorEnv([make] * count)
