"""A model in another environment than its own."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import pulse
from tests.pulse_agents.worlds import Cue


def fitted(env):
    return pulse.LinearQAgent(1, 0).fit(pulse.collect(env, 300))


def cue_as(space, show):
    return Cue(space, lambda cue, rng: show(cue), delay=1)


def evaluated(model, env):
    pulse.evaluate(model, env, 200)


def wrapped(model, env):
    pulse.collect(pulse.TEFObservation(env, model), 200)


def wrapped_as_a_vector(model, env):
    copies = pulse.TEFObservation(gym.vector.SyncVectorEnv([lambda: env]), model)
    copies.reset(seed=0)
    for _ in range(200):
        copies.step(np.array([5]))


every_use = pytest.mark.parametrize("use", [evaluated, wrapped, wrapped_as_a_vector])


@pytest.fixture(scope="module")
def agent():
    return fitted(Cue(delay=1))


@every_use
def test_observations_that_no_rule_can_match_get_a_warning(agent, use):
    with pytest.warns(UserWarning, match="lacks"):
        use(agent, cue_as(spaces.Discrete(2, start=7), lambda cue: cue + 7))


@every_use
def test_mostly_new_values_get_one_warning(agent, use):
    with pytest.warns(UserWarning, match="Most of the first values of 'observation'") as caught:
        use(agent, cue_as(spaces.Discrete(9), lambda cue: cue + 7))
    assert len(caught) == 1


@every_use
def test_a_further_channel_gets_a_warning(use):
    agent = fitted(cue_as(spaces.MultiBinary(1), lambda cue: np.int8([cue])))
    with pytest.warns(UserWarning, match=r"never seen this environment's channel 'observation\.1'"):
        use(agent, cue_as(spaces.MultiBinary(2), lambda cue: np.int8([cue, 0])))


def test_an_action_that_the_environment_lacks_is_refused(agent):
    env = Cue(delay=1)
    env.action_space = spaces.Discrete(2)
    with pytest.warns(UserWarning, match="knows action = 5"), pytest.raises(ValueError, match="chose the action"):
        pulse.evaluate(agent, env, 10)


def test_an_agent_still_acts_in_a_part_of_its_world(agent):
    env = cue_as(spaces.Discrete(1), lambda cue: 0)
    with pytest.warns(UserWarning, match="knows observation = 1"):
        assert pulse.evaluate(agent, env, 200) == pytest.approx(0.5, abs=0.1)


def test_a_roomier_space_with_the_same_values_needs_no_warning(agent):
    assert pulse.evaluate(agent, cue_as(spaces.Discrete(50), int), 200) == 1
