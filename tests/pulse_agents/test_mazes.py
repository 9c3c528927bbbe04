from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import pulse
from pulse._envs.solving import best_reward_per_step
from tests.pulse.logs import numbers_of

MAZES = {  # the best reward per step, and the random policy's
    "pulse/DelayedMaze2x2-v0": (0.25, 0.020),
    "pulse/DelayedMaze4x4-v0": (10 / 21, 0.027),
    "pulse/CheeseMaze-v0": (0.1558, -0.575),
}


@pytest.mark.parametrize("name", MAZES)
def test_the_checker_passes(name):
    check_env(gym.make(name).unwrapped)


@pytest.mark.parametrize("name", MAZES)
def test_the_best_and_the_random_reward(name):
    best, random = MAZES[name]
    assert best_reward_per_step(gym.make(name).unwrapped) == pytest.approx(best, abs=5e-5)
    rewards = numbers_of(pulse.collect(gym.make(name), 30_000))["reward"]
    assert np.nanmean(rewards) == pytest.approx(random, abs=0.004 if random > 0 else 0.012)


def test_the_best_lap_of_the_4x4_maze_pays_ten():
    lap = [5, 1, 2, 3, 2, 1, 0, 4, 8, 9, 13, 13, 12, 13, 14, 15, 15, 11, 10, 6, 5]
    moves = {-4: 0, 4: 1, -1: 2, 1: 3}
    switches = {5: 1, 13: 1, 15: 3}
    env = gym.make("pulse/DelayedMaze4x4-v0")
    env.reset()
    steps = [env.step(moves.get(to - cell) if to != cell else switches[cell]) for cell, to in pairwise([5, *lap])]
    assert [step[0] for step in steps] == lap
    assert sum(step[1] for step in steps) == 10


@pytest.mark.parametrize(("waits", "cell"), [(0, 1), (1, 1), (2, 5)])
def test_a_door_stays_open_for_two_actions(waits, cell):
    env = gym.make("pulse/DelayedMaze4x4-v0")
    env.reset()
    assert [env.step(action)[0] for action in [0, 1, *[4] * waits, 0]] == [5] * (2 + waits) + [cell]


def test_pictures_show_the_agent_and_the_reward_that_is_due():
    text, picture = (gym.make("pulse/DelayedMaze2x2-v0", render_mode=mode) for mode in ("ansi", "rgb_array"))
    for env in (text, picture):
        env.reset()
        env.step(3)
    assert text.render() == "#####\n#  A#\n# # #\n#  *#\n#####\n"
    assert len({tuple(picture.render()[y, x]) for y, x in [(0, 0), (25, 25), (25, 75), (75, 75)]}) == 4


@pytest.mark.parametrize("action", [-1, 5, 0.5, None])
def test_an_impossible_action_is_refused(action):
    env = gym.make("pulse/DelayedMaze2x2-v0").unwrapped
    env.reset()
    with pytest.raises(ValueError, match="from 0 to 4"):
        env.step(action)
