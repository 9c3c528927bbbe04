"""Other people's logs: replay buffers, trained policies, discrete actions and dicts."""

import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
from gymnasium.spaces import Box, Dict, MultiBinary, MultiDiscrete
from stable_baselines3.common.vec_env import DummyVecEnv

import swar
from bench.agents.tasks import LateMotors
from tests.agents.toys import Slider, fitted, late_sliders, log_of


def in_a_dict(env):
    space = Dict(arm=Dict(position=env.observation_space), battery=Box(0, 1, (1,), np.float32))
    return gym.wrappers.TransformObservation(
        env, lambda seen: {"arm": {"position": seen}, "battery": np.ones(1, "f")}, space
    )


def flat_dict(env):
    return gym.wrappers.TransformObservation(env, lambda seen: {"x": seen}, Dict(x=env.observation_space))


def replay_buffer(make, policy, buffer_size):
    model = sb3.TD3(policy, DummyVecEnv([make] * 4), buffer_size=buffer_size, learning_starts=10**6, seed=0)
    buffer = model.learn(2_000).replay_buffer
    return buffer.observations, buffer.actions, buffer.next_observations, buffer.rewards


@pytest.mark.parametrize("buffer_size", [1_500, 10_000], ids=["overwritten", "not full"])
def test_a_replay_buffer_of_several_environments(buffer_size):
    log = replay_buffer(partial(late_sliders, 0, 3), "MlpPolicy", buffer_size)
    assert log[0].shape[1:] == (4, 2)
    for arguments in (log, log[:3]):
        selector = fitted(*arguments)
        assert selector.delays_.tolist() == [0, 3, -1, -1, -1]
    assert selector.select(log[0][0]).shape == (4, 5)


def test_a_replay_buffer_of_dicts():
    evidence = fitted(*replay_buffer(lambda: flat_dict(late_sliders(0, 3)), "MultiInputPolicy", 2_000)).evidence()
    assert evidence["delay"].tolist() == [0, 3, -1, -1, -1]
    assert evidence["moves"][1].startswith("x[1]")


def test_an_empty_replay_buffer_is_refused():
    with pytest.raises(ValueError, match="replay buffer is empty"):
        fitted(np.zeros((500, 2, 3)), np.zeros((500, 2, 1)), np.zeros((500, 2, 3)), np.zeros((500, 2)))


def test_matrices_of_one_environment_are_no_replay_buffer():
    states, actions, reached, rewards = swar.random_transitions(late_sliders(0, 1, redundant=2), 1_000)
    log = states.reshape(-1, 2, 1), actions.reshape(-1, 2, 2), reached.reshape(-1, 2, 1), rewards
    assert fitted(*log).delays_.tolist() == fitted(*log[:3]).delays_.tolist() == [0, 1, -1, -1]


def test_a_dimension_that_a_policy_leaves_too_little_freedom_is_not_dropped():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(3_000, 2))
    actions = rng.uniform(-1, 1, (3_000, 3))
    actions[:, 1] = np.tanh(states[:, 0]) + 0.2 * actions[:, 1]
    reached = states + actions[:, :2] * [1, 0.3] + rng.normal(0, [0.1, 1], states.shape)
    with pytest.warns(UserWarning, match="dimensions 1 are kept untested"):
        assert fitted(states, actions, reached).get_support().tolist() == [True, True, False]


def test_a_list_of_nested_dicts():
    rng = np.random.default_rng(0)
    log = log_of(in_a_dict(late_sliders(2)), lambda _: rng.uniform(-1, 1, 4), 1_000)
    selector = fitted(*log)
    assert selector.delays_.tolist() == [2, -1, -1, -1]
    assert selector.evidence()["moves"][0].startswith("arm.position")
    assert selector.select(log[0][:5]).shape == (5, 4)
    with pytest.raises(ValueError, match="must be a batch"):
        selector.select({"arm": {"position": 0.5}, "battery": 1})


def test_keys_that_read_alike_stay_apart():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(2, 500))
    actions = rng.uniform(-1, 1, (500, 3))
    before, after = ({"a": {"b": nested}, "a.b": flat} for nested, flat in (states, states + actions.T[:2]))
    assert fitted(before, actions, after).get_support().tolist() == [True, True, False]


@pytest.mark.parametrize("noise", [0, 0.05, 0.3])
@pytest.mark.parametrize("delay", [0, 2])
def test_a_policys_log_gives_the_right_answer_or_a_warning(noise, delay):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(3, 6)) * [[2], [2], [0.5]]

    def policy(observation):
        return np.tanh(observation @ weights) + rng.normal(0, noise, 6)

    log = log_of(swar.RedundantActions(LateMotors(gym.make("Pendulum-v1"), [delay]), 5), policy, 3_000)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        evidence = fitted(*log).evidence()
    is_right = evidence["delay"] == [delay] + [-1] * 5
    has_doubt = evidence["doubt"] != ""
    assert evidence["kept"][0] and (is_right | has_doubt).all()
    assert bool(caught) == has_doubt.any()
    assert noise < 0.3 or is_right[0]


@pytest.mark.parametrize(
    "space",
    [
        MultiBinary(2),
        MultiDiscrete([3, 5]),
        MultiDiscrete([3, 127], np.int8, start=[-1, -60]),
        MultiDiscrete([2, 255], np.uint8),
        Box(-2, 2, (2,), np.int16),
    ],
    ids=str,
)
def test_discrete_dimensions_are_found_and_pruned(space):
    env = swar.RedundantActions(LateMotors(Slider(space), [0, 2]), 4, shuffle_seed=np.int64(1))
    log = swar.random_transitions(env, 2_000, seed=np.uint8(3))
    assert log.actions.dtype == space.dtype
    counts = np.unique(log.actions[:, env.true_dimensions[0]], return_counts=True)[1]
    assert counts.min() > 0.8 * counts.max()

    selector = fitted(*log)
    assert selector.get_support(indices=True).tolist() == env.true_dimensions.tolist()
    assert selector.delays_[env.true_dimensions].tolist() == [0, 2]
    pruned = swar.PruneActions(env, selector)
    assert pruned.action_space == space
    pruned.reset(seed=0)
    action = pruned.action_space.sample()
    observation = pruned.step(action)[0]
    assert observation in pruned.observation_space and observation[2:].tolist() == [0, action[1]]
    assert np.delete(pruned.action(action), env.true_dimensions).tolist() == [0] * 4


def test_a_vector_environments_episodes_stay_together():
    for env in (gym.vector.SyncVectorEnv([Slider] * 3), DummyVecEnv([Slider] * 3)):
        log = swar.random_transitions(env, 150)
        follows = (log.observations[1:] == log.next_observations[:-1]).all(1)
        assert np.flatnonzero(~follows).tolist() == [24, 49, 74, 99, 124]
