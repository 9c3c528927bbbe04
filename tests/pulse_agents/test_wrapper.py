import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import pulse
from tests.pulse.logs import numbers_of
from tests.pulse_agents.worlds import Cue

MAZE = "pulse/DelayedMaze2x2-v0"


@pytest.fixture(scope="module")
def model():
    return pulse.CRF("reward", 2, given=["action", "observation"]).fit(pulse.collect(gym.make(MAZE), 3_000))


def test_the_satisfied_part_shows_before_the_reward_is_due(model):
    env = pulse.TEFObservation(gym.make(MAZE), model)
    assert env.parts == [(pulse.Condition("observation", 1, 0),), (pulse.Condition("observation", 0, 0),)]
    seen = [env.reset()[0], env.step(3)[0], env.step(1)[0], env.step(0)[0], env.step(2)[0], env.reset()[0]]
    assert [observation[4:].tolist() for observation in seen] == [[0, 1], [1, 0], [0, 0], [0, 0], [0, 1], [0, 1]]


@pytest.mark.filterwarnings("ignore:.*is different from the unwrapped version")
def test_the_checker_passes(model):
    check_env(pulse.TEFObservation(gym.make(MAZE), model))


@pytest.mark.parametrize("kind", [pulse.CRFAgent, pulse.LinearQAgent])
def test_parts_match_the_history_across_episodes(kind):
    inner = gym.wrappers.TimeLimit(gym.make("pulse/CheeseMaze-v0"), 6)
    history = pulse.collect(inner, 800)
    env = pulse.TEFObservation(inner, kind(3, 0.5, l1=2e-3).fit(history))
    shown = np.column_stack([numbers for name, numbers in numbers_of(pulse.collect(env, 800)).items() if "." in name])
    expected = pulse.Basis(history, 3, given=list(history.kinds)).evaluate(env.parts).toarray()
    assert len(env.parts) > 10
    np.testing.assert_array_equal(shown[:, 6:], expected)


def test_a_windows_event_is_remembered_for_as_long_as_it_can_count():
    seen = np.random.default_rng(0).random(5_000) < 0.05
    due = np.convolve(seen, [0, 0, 1, 1, 1])[:5_000] > 0
    model = pulse.CRF("reward", 6, windows=True).fit(pulse.History({"observation": seen * 1, "reward": due * 1}))
    parts = pulse.TEFObservation(Cue(), model).parts
    assert parts == [(pulse.Condition("observation", lag, 1),) for lag in (3, 2, 1, 0)]


def test_a_model_of_other_channels_is_named():
    log = pulse.History(pulse.datasets.planted_log(5_000, channels=2, horizon=2, rules=1).columns())
    with pytest.raises(ValueError, match="The rules use the channel 'c"):
        pulse.TEFObservation(gym.make(MAZE), pulse.CRF("y", 2).fit(log)).reset()
