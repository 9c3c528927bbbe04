import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import swar
from bench.agents.tasks import TASKS
from tests.agents.toys import BRIEF, Aim

MAZE = "swar/FourRewardMaze-v0"


def test_the_maze_passes_the_checker():
    check_env(gym.make(MAZE).unwrapped)


def test_the_maze_follows_its_specification():
    env = gym.make(MAZE, random_start=False)
    assert env.reset(seed=0)[0].tolist() == [8, 8]
    positions, rewards, terminated, truncated, _ = zip(*(env.step(np.float32([5, 0])) for _ in range(32)), strict=True)
    assert [position[0] for position in positions] == [*range(9, 16)] + [16] * 25
    assert list(rewards) == [-0.1] * 7 + [10] * 25
    assert not any(terminated) and truncated.index(True) == 31
    assert len({tuple(gym.make(MAZE).reset(seed=seed)[0]) for seed in range(5)}) == 5


@pytest.mark.filterwarnings("ignore:.*(different from the unwrapped|symmetric and normalized|probably too)")
@pytest.mark.parametrize("task", TASKS)
def test_wrappers_pass_the_checker_and_are_rebuilt_from_their_spec(task):
    wide = swar.RedundantActions(gym.make(TASKS[task]), 7, shuffle_seed=2)
    narrow = swar.PruneActions(wide, np.isin(np.arange(wide.action_space.shape[0]), wide.true_dimensions))
    for env in (wide, narrow):
        check_env(env, skip_render_check=True)
        rebuilt = gym.make(EnvSpec.from_json(env.spec.to_json()))
        assert rebuilt.action_space == env.action_space
        np.testing.assert_equal(swar.random_transitions(rebuilt, 5), swar.random_transitions(env, 5))
    assert narrow.action_space == wide.unwrapped.action_space


def test_redundant_dimensions_cost_nothing():
    """BipedalWalker would charge for every dimension that reached it."""
    wide = swar.RedundantActions(gym.make(TASKS["bipedal"]))
    plain = gym.make(TASKS["bipedal"])
    wide.reset(seed=0)
    plain.reset(seed=0)
    np.testing.assert_equal(wide.step(np.ones(104, np.float32)), plain.step(np.ones(4, np.float32)))


def test_pruned_dimensions_rest_mid_range():
    env = swar.PruneActions(Aim((0, -5), (1, 20)), [True, False])
    assert env.action(np.float32([0.25])).tolist() == [0.25, 7.5]
    with pytest.raises(ValueError, match="each of the 2 action dimensions"):
        swar.PruneActions(env.env, [0, 1])
    with pytest.raises(ValueError, match="keeps no action dimension"):
        swar.PruneActions(env.env, [False, False])


def test_sac_learns_on_the_pruned_space():
    wide = swar.RedundantActions(Aim(), 100, shuffle_seed=0)
    pruner = swar.ActionSelector(BRIEF, random_state=0).fit(*swar.random_transitions(wide, 1_000))
    env = Monitor(swar.PruneActions(wide, pruner))
    assert env.action_space.shape == (1,)
    settings = {"learning_rate": 5e-3, "gamma": 0.0, "ent_coef": 0.01, "batch_size": 64, "buffer_size": 1_000}
    model = sb3.SAC("MlpPolicy", env, policy_kwargs={"net_arch": [32, 32]}, seed=0, **settings).learn(700)
    assert evaluate_policy(model, env)[0] > -0.5
