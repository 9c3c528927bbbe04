"""Rewards, histories and settings that the mazes never bring."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import pulse
from tests.pulse_agents.test_acting import AGENTS, every_agent
from tests.pulse_agents.worlds import Cue, Table


def one_step_episodes(light, action, reward, placeholder=np.nan):
    resets = pd.DataFrame({"light": light, "action": placeholder, "reward": np.nan})
    steps = pd.DataFrame({"action": action, "reward": reward})
    rows = pd.concat([resets, steps]).sort_index(kind="stable").rename_axis("episode").reset_index()
    return pulse.History(rows, "episode", kinds={"action": "symbol"})


@every_agent
@pytest.mark.parametrize("placeholder", [np.nan, -1])
def test_a_reset_may_have_a_placeholder_action_and_a_channel_of_its_own(kind, placeholder):
    light, action = np.random.default_rng(0).integers(2, size=(2, 300))
    agent = kind(1, 0.5).fit(one_step_episodes(light, action, (light == action) - 2.0, placeholder))
    for seen in (0, 1):
        agent.reset({"light": seen})
        assert (agent.act(), type(agent.act()), list(agent.action_values())) == (seen, int, [0, 1])


@pytest.mark.parametrize("kind", [pulse.CRFAgent, pulse.UTreeModelAgent])
def test_a_rare_jackpot_is_not_lost_in_a_bin(kind):
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=3_000)
    reward = np.where(action, rng.normal(-1, 0.1, 3_000) + 100 * (rng.random(3_000) < 0.05), rng.normal(0, 0.1, 3_000))
    agent = kind(1, 0).fit(pulse.History({"action": action, "reward": reward}))
    agent.reset({})
    assert agent.action_values() == pytest.approx({a: reward[action == a].mean() for a in (0, 1)}, abs=0.5)


def test_a_steps_cost_shows_beside_a_large_reward():
    env = Table([[(1, -1.0), (1, -2.0), (None, -1000.0)], [(0, -2.0), (0, -1.0), (None, -1000.0)]])
    assert pulse.evaluate(pulse.LinearQAgent(1, 0.5).fit(pulse.collect(env, 1_000)), env, 100) == -1


@pytest.mark.parametrize("kind", AGENTS[1::2])
def test_refitting_replaces_bins_that_no_longer_suit(kind):
    near, far = (
        Cue(spaces.Box(-200, 200, (1,)), lambda cue, rng, at=at: np.float32([at + cue + rng.random() / 2]), delay=1)
        for at in (0, 100)
    )
    agent = kind(1, 0, bins=8).fit(pulse.collect(near, 1_000))
    assert pulse.evaluate(agent.refit(pulse.collect(far, 1_000)), far, 300) > 0.9


def test_a_discount_near_one_gives_the_exact_values():
    agent = pulse.UTreeValueAgent(1, 0.999999).fit(pulse.collect(Table([[(0, 1.0), (0, 0.0)]]), 100))
    agent.reset(0)
    assert agent.action_values() == pytest.approx({0: 1e6, 1: 1e6 - 1}, abs=0.01)


def test_a_planner_that_is_asked_again_gives_the_same_action():
    env = gym.make("pulse/CheeseMaze-v0")
    agent = pulse.CRFAgent(2, max_nodes=20).fit(pulse.collect(env, 600))
    agent.reset(env.reset(seed=0)[0])
    for _ in range(30):
        [action] = {agent.act() for _ in range(4)}
        agent.observe(action, *env.step(action)[:2])


def test_a_kept_range_may_span_several_of_the_new_bins():
    env = Cue(spaces.Box(-1, 1, (1,)), lambda cue, rng: np.float32([(2 * cue - 1) * rng.random()]), delay=1)
    history = pulse.collect(env, 4_000)
    agent = pulse.CRFAgent(1, 0, bins=2).fit(history)
    agent.bins = 8  # zero is still an edge
    assert pulse.evaluate(agent.refit(history), env, 300) > 0.98
    assert agent.rules()["rule"].str.startswith("observation.0 ≥ 0 ").any()


def test_an_expansion_may_offer_windows():
    class Windows:
        def expand(self, kept, basis):
            yield from pulse.AllLags().expand(kept, basis)
            yield (pulse.Condition("observation", pulse.Window(1, 2), 1),), basis

    env = Cue(delay=2)
    assert pulse.evaluate(pulse.CRFAgent(3, 0, expansion=Windows()).fit(pulse.collect(env, 1_000)), env, 300) > 0.98
