import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import pulse
from tests.pulse.logs import numbers_of
from tests.pulse_agents.worlds import Cue, Table


def frame(history):
    return history.index.assign(**numbers_of(history))


def test_a_row_holds_an_action_and_what_followed_and_a_reset_has_its_own():
    history = pulse.collect(Table([[(1, 2.0)], [(None, 3.0)]]), 3)
    expected = [[0, None, 0, None, None], [0, 0, 1, 2, 0], [0, 0, 0, 3, 1], [1, None, 0, None, None], [1, 0, 1, 2, 0]]
    assert list(frame(history)) == ["episode", "action", "observation", "reward", "terminated"]
    np.testing.assert_array_equal(frame(history), np.array(expected, float))


def test_a_seed_fixes_the_history():
    one, same, other = (frame(pulse.collect(gym.make("pulse/CheeseMaze-v0"), 50, seed)) for seed in (1, 1, 2))
    assert list(one) == ["episode", "action", "observation", "reward"]
    assert one.equals(same)
    assert not one.equals(other)


def test_an_array_that_the_environment_reuses_is_read_at_each_step():
    shared = np.zeros(1, int)
    env = Cue(spaces.MultiDiscrete([2]), lambda cue, rng: (shared.fill(cue), shared)[1])
    assert frame(pulse.collect(env, 20))["observation.0"].tolist() == env.cues


def test_boxes_are_binned():
    assert pulse.collect(gym.make("CartPole-v1"), 20).kinds["observation.2"] == "numeric"


def test_concat_keeps_episodes_apart_and_labels_whole():
    env = Table([[(1, 2.0)], [(None, 3.0)]])
    joined = pulse.History.concat([pulse.collect(env, 1), pulse.collect(env, 3)])
    assert frame(joined)["episode"].tolist() == [0, 0, 1, 1, 1, 2, 2]
    assert pulse.CRF("reward", 1).fit(joined).channels_["terminated"] == (False, True)


@pytest.mark.parametrize(
    ("env", "steps", "message"),
    [
        (gym.make("Pendulum-v1"), 5, "need Discrete actions"),
        (Cue(spaces.Text(3)), 5, "Observations must be"),
        (Cue(spaces.Box(0, 1, (64, 64))), 5, "4,096 numbers"),
        (Table([[(0, np.nan)]]), 5, "reward nan at step 1"),
        (Cue(spaces.MultiDiscrete([2, 2])), 5, "lacks the shape"),
        (Cue(), 0, "steps must be"),
    ],
)
def test_what_cannot_be_recorded_is_named(env, steps, message):
    with pytest.raises(ValueError, match=message):
        pulse.collect(env, steps)


def test_a_class_is_no_agent():
    with pytest.raises(TypeError, match="Expected an agent"):
        pulse.evaluate(pulse.CRFAgent, Cue(), 5)


def test_counting_equal_windows_once_gives_the_fit_to_all_steps():
    history = pulse.collect(gym.wrappers.TimeLimit(gym.make("pulse/CheeseMaze-v0"), 7), 4_000)
    agent = pulse.CRFAgent(2, discount=0, l1=2e-3).fit(history)
    model = pulse.CRF("reward", 2, given="action", l1=2e-3).fit(history)
    agent.reset(0)
    agent.observe(3, 1, -0.1)
    agent.observe(3, 2, -0.1)
    for action, value in agent.action_values().items():
        rows = pd.DataFrame(
            {"action": [None, 3, 3, action], "observation": [0, 1, 2, 0], "reward": [None, -0.1, -0.1, 1]}
        )
        chances = model.predict_proba(pulse.History(rows.assign(episode=0), "episode"))[-1]
        assert value == pytest.approx(chances @ model.classes_, abs=2e-3)
