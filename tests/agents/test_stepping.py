"""What reaches the replay buffer, and what is refused."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Text
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from stable_baselines3.common.vec_env import DummyVecEnv

import swar
from tests.agents.toys import Aim, Counter, small


@pytest.mark.parametrize("mode", [None, "VecEnv", *AutoresetMode])
@pytest.mark.parametrize("terminates", [False, True])
def test_the_true_last_observation_is_stored(mode, terminates):
    makers = [partial(Counter, length, terminates) for length in (3, 5)]
    if isinstance(mode, AutoresetMode):
        env = SyncVectorEnv(makers, autoreset_mode=mode)
    else:
        env = makers[1]() if mode is None else DummyVecEnv(makers)
    before, _, after, rewards, continues = small(swar.TD3, env).learn(60)._trainer.replay.everything()
    assert (after == before + 1).all() and (rewards == 1).all()
    assert after.max() == 5
    assert set(after[continues == 0].tolist()) == (set() if not terminates else {5} if mode is None else {3, 5})


def test_last_observations_are_found_in_a_list_of_infos():
    env = SyncVectorEnv([partial(Counter, 3), partial(Counter, 5)], autoreset_mode=AutoresetMode.SAME_STEP)
    log = swar.random_transitions(gym.wrappers.vector.DictInfoToList(env), 30)
    assert (log.next_observations == log.observations + 1).all()


@pytest.mark.parametrize("count", ["episodes", "max_steps"])
def test_an_evaluation_of_nothing_is_refused(count):
    with pytest.raises(ValueError, match=count):
        small(swar.TD3, Aim()).evaluate(Aim(), **{count: 0})


def test_an_observation_outside_a_discrete_space_is_refused():
    env = gym.wrappers.TransformObservation(Counter(2), lambda steps: int(steps[0]), Discrete(3))
    with pytest.raises(ValueError, match="not in its discrete space"):
        small(swar.TD3, env).learn(5).predict(7)


def test_a_full_replay_keeps_the_newest():
    replay = small(swar.TD3, Counter(100), buffer_size=8, warmup=5).learn(30)._trainer.replay.everything()
    assert sorted(replay.observations.flatten().tolist()) == list(range(22, 30))


def test_an_environment_may_reuse_its_observation_array():
    shared = np.zeros(1, np.float32)
    env = gym.wrappers.TransformObservation(Counter(5), lambda seen: np.copyto(shared, seen) or shared, None)
    log = swar.random_transitions(env, 12)
    assert (log.next_observations == log.observations + 1).all()


@pytest.mark.parametrize(
    ("attribute", "space", "message"),
    [
        ("action_space", Box(np.float32([0, 0]), np.float32([1, np.inf])), "dimension 1 has an infinite bound"),
        ("action_space", Discrete(3), "must be continuous"),
        ("action_space", MultiDiscrete([2, 2]), "must be continuous"),
        ("action_space", Box(0, 5, (2,), np.int64), "must be continuous"),
        ("observation_space", Text(5), "no fixed size"),
        ("observation_space", Box(0, 255, (210, 160, 3), np.uint8), "100,800 values"),
    ],
)
def test_unfit_spaces_are_refused(attribute, space, message):
    env = Aim()
    setattr(env, attribute, space)
    with pytest.raises(ValueError, match=message):
        swar.TD3(env)


@pytest.mark.parametrize("reward", [np.nan, np.inf, 1e300])
def test_a_bad_reward_is_refused_and_spoils_nothing(reward):
    agent = small(swar.TD3, Counter(5), warmup=5).learn(10)
    agent.env.reward = reward
    with pytest.raises(ValueError, match="gave a reward of"):
        agent.learn(10)
    agent.env.reward = 1.0
    assert agent.learn(10).num_timesteps == 20
    assert np.isfinite(agent.q_values(np.zeros(1)))


@pytest.mark.parametrize(
    "settings", [{"batch_size": 0}, {"discount": 1.5}, {"tau": float("nan")}, {"hidden": ()}, {"warmup": -1}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        swar.TD3Config(**settings)


def test_predict_takes_one_observation_or_a_batch():
    agent = small(swar.TD3, Aim((0, 0), (1, 1)))
    one, state = agent.predict([0.2, 0.3])
    assert state is None and one in agent.env.action_space
    np.testing.assert_allclose(agent.predict([[0.2, 0.3]] * 3)[0], [one] * 3, rtol=1e-6)
    assert agent.action_mask([[0.2, 0.3]] * 3).shape == (3, 2)
    assert agent.predict(np.empty((0, 2)))[0].shape == (0, 2)
    with pytest.raises(ValueError, match=r"has shape \(3,\)"):
        agent.predict([1, 2, 3])
    with pytest.raises(ValueError, match="NaN"):
        agent.predict([1, np.nan])
