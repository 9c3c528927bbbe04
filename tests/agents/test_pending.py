"""The pending commands that wrappers and Dyn-SWAR add to an observation."""

import copy
import pickle
import subprocess
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import swar
from tests.agents.toys import Counter, late_sliders, small

MASK = [True, True, False, False, False]
DELAYS = [1, 3, -1, -1, -1]


def make():
    return late_sliders(1, 3)


def assert_next_step_is_foretold(observations, reached):
    """The observation is two positions, then one pending command of the first motor and three of the second."""
    np.testing.assert_allclose(reached[:, :2], 0.95 * observations[:, :2] + 0.5 * observations[:, 2:4], atol=0.06)
    np.testing.assert_array_equal(reached[:, 3:5], observations[:, 4:6])


@pytest.mark.parametrize("kind", ["single", "VecEnv", *AutoresetMode])
def test_the_pending_commands_are_those_that_will_act(kind):
    if isinstance(kind, AutoresetMode):
        env = SyncVectorEnv([make, lambda: gym.wrappers.TimeLimit(make(), 7)], autoreset_mode=kind)
    else:
        env = make() if kind == "single" else DummyVecEnv([make, lambda: gym.wrappers.TimeLimit(make(), 7)])
    pruned = swar.PruneActions(env, MASK, DELAYS)
    observations, actions, reached, _ = swar.random_transitions(pruned, 200)
    assert pruned.kept_dimensions.tolist() == [0, 1]
    assert_next_step_is_foretold(observations, reached)
    np.testing.assert_array_equal(reached[:, [2, 5]], actions)


def test_stable_baselines3_learns_in_a_pruned_vec_env():
    env = swar.PruneActions(DummyVecEnv([make] * 2), MASK, DELAYS)
    model = sb3.TD3("MlpPolicy", env, buffer_size=200, learning_starts=60, policy_kwargs={"net_arch": [8]}).learn(80)
    buffer = model.replay_buffer
    assert_next_step_is_foretold(buffer.observations[:40, 1], buffer.next_observations[:40, 1])


@pytest.mark.filterwarnings("ignore:.*(different from the unwrapped|symmetric and normalized|probably too)")
@pytest.mark.parametrize(
    ("space", "observe", "keys"),
    [
        (None, lambda seen: seen, None),
        (Box(-9, 9, (3,), np.int8), lambda seen: seen.astype(np.int8), None),
        (Dict(angle=Box(-1, 1, (2,))), lambda seen: {"angle": seen[:2]}, ["angle", "pending_commands"]),
        (Discrete(2), lambda seen: np.int64(seen[0] > 0), ["observation", "pending_commands"]),
    ],
)
def test_any_observation_gains_them(space, observe, keys):
    env = swar.PruneActions(gym.wrappers.TransformObservation(gym.make("Pendulum-v1"), observe, space), [True], 2)
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    env.step(np.float32([1.5]))
    observation = env.step(np.float32([-7]))[0]  # beyond the bounds
    assert (observation["pending_commands"] if keys else observation[3:]).tolist() == [1.5, -2]
    assert keys is None or list(env.observation_space) == keys


def test_the_wrapper_is_rebuilt_copied_and_subclassed():
    class AllLate(swar.PruneActions):
        def __init__(self, env):
            super().__init__(env, [True], delays=2)

    env = swar.PruneActions(gym.make("Pendulum-v1"), [True], delays=np.int64(2))
    rebuilt = gym.make(EnvSpec.from_json(env.spec.to_json()))
    for twin in (rebuilt, copy.deepcopy(env), pickle.loads(pickle.dumps(env)), AllLate(gym.make("Pendulum-v1"))):
        np.testing.assert_equal(swar.random_transitions(twin, 5), swar.random_transitions(env, 5))


def test_a_normaliser_inside_the_wrapper_is_warned_of():
    with pytest.warns(UserWarning, match="Put VecNormalize outside"):
        swar.PruneActions(VecNormalize(DummyVecEnv([make])), MASK, DELAYS)
    outside = VecNormalize(swar.PruneActions(DummyVecEnv([make]), MASK, DELAYS))
    model = sb3.SAC("MlpPolicy", outside, buffer_size=50, learning_starts=10, policy_kwargs={"net_arch": [8]}).learn(15)
    assert model.replay_buffer.observations.shape[-1] == 6


def test_without_delays_the_observation_is_untouched():
    assert swar.PruneActions(make(), MASK).observation_space == make().observation_space


@pytest.mark.parametrize("delays", [[1, 3], 1.5, -2, 101, "late"])
def test_bad_delays_are_refused(delays):
    with pytest.raises(ValueError, match="delays must be whole numbers"):
        swar.PruneActions(make(), MASK, delays)


def test_the_wrappers_need_no_torch():
    """A vector environment imports them in each of its processes."""
    program = "import sys, swar; swar.PruneActions; swar.random_transitions; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("buffer_size", [990, 10_000])
@pytest.mark.parametrize("vectorise", [None, SyncVectorEnv, DummyVecEnv])
def test_dyn_swar_stores_them_for_the_warm_up_and_after(vectorise, buffer_size):
    env = make() if vectorise is None else vectorise([make, lambda: gym.wrappers.TimeLimit(make(), 11)])
    agent = small(swar.DynSWAR, env, warmup=1_010, buffer_size=buffer_size).learn(1_100)
    assert agent.pruner.delays_.tolist() == DELAYS
    observations, actions, reached, *_ = (part.numpy() for part in agent._trainer.replay.everything())
    assert_next_step_is_foretold(observations, reached)
    np.testing.assert_array_equal(reached[:, [2, 5]], actions)


@pytest.fixture(scope="module")
def late_agent():
    return small(swar.DynSWAR, late_sliders(3), warmup=1_000, discount=0.9, tau=0.05).learn(3_500)


def test_dyn_swar_controls_a_late_motor(late_agent):
    """Doing nothing earns about −7, and no policy can mend the first three steps."""
    assert late_agent.evaluate(late_sliders(3), 30).mean() > -3.5
    assert evaluate_policy(late_agent, DummyVecEnv([lambda: Monitor(late_sliders(3))] * 2), 30)[0] > -3.5


def test_predict_carries_them_in_its_state(late_agent):
    first, state = late_agent.predict([0.8])
    second, later = late_agent.predict([0.8], state)
    assert later.ravel().tolist() == pytest.approx([0, first[0], second[0]])
    assert late_agent.q_values([0.8], state=later) != late_agent.q_values([0.8])
    both, _ = late_agent.predict([[0.8], [0.8]], np.vstack([state, later]), episode_start=[False, True])
    np.testing.assert_allclose(both, [second, first], atol=1e-6)
    with pytest.raises(ValueError, match="state must be what predict last gave"):
        late_agent.predict([0.8], np.zeros(2))


def test_a_loop_that_drops_the_state_is_warned(late_agent):
    with pytest.warns(UserWarning, match="Pass the state back") as caught:
        for _ in range(120):
            late_agent.predict([0.8])
    assert len(caught) == 1
    late_agent.evaluate(late_sliders(3), 1)


@pytest.mark.parametrize("pause", [500, 1_050], ids=["in the warm-up", "after it"])
def test_a_late_agent_resumes_exactly(pause, tmp_path):
    new_agent = partial(small, swar.DynSWAR, warmup=1_000)
    straight = new_agent(make()).learn(1_100)
    new_agent(make()).learn(pause).save(tmp_path / "agent.swar")
    resumed = swar.load(tmp_path / "agent.swar", make(), "cpu").learn(1_100 - pause)
    assert resumed.pruner.delays_.tolist() == DELAYS
    torch.testing.assert_close(resumed._trainer.learner.arrays(), straight._trainer.learner.arrays(), rtol=0, atol=0)


def test_dyn_swar_takes_a_horizon():
    config = swar.TD3Config(warmup=1_000, hidden=(8,))
    assert swar.DynSWAR(make(), 0, config=config, horizon=2).learn(1_000).pruner.delays_.tolist() == [1] + [-1] * 4
    with pytest.raises(ValueError, match="horizon"):
        swar.DynSWAR(make(), horizon=-1)


def test_the_replay_knows_episodes_that_look_alike():
    replay = small(swar.TD3, SyncVectorEnv([partial(Counter, n, blind=True) for n in (2, 3)])).learn(8)._trainer.replay
    assert replay.previous().tolist() == [-1, -1, 0, 1, 3, -1, 5, -1]
