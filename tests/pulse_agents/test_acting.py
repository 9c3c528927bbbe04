"""All four agents really learn."""

import copy
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import pulse
from tests.pulse.logs import numbers_of
from tests.pulse_agents.worlds import Cue, Table

AGENTS = [pulse.CRFAgent, pulse.LinearQAgent, pulse.UTreeModelAgent, pulse.UTreeValueAgent]
SAVED = Path(__file__).parent / "saved"
every_agent = pytest.mark.parametrize("kind", AGENTS)


def maze(name="DelayedMaze2x2"):
    return gym.make(f"pulse/{name}-v0")


def actions(agent, env, steps=40):
    return numbers_of(pulse.collect(env, steps, 3, agent=agent, epsilon=0.3))["action"][1:].tolist()


@every_agent
def test_the_small_maze_is_solved(kind):
    assert pulse.evaluate(kind(2, 0.5).fit(pulse.collect(maze(), 3_000)), maze(), 400) == 0.25


@pytest.mark.parametrize(
    ("name", "horizon", "steps", "best"),
    [("DelayedMaze2x2", 2, 300, 0.25), ("CheeseMaze", 2, 2_000, 0.1558), ("DelayedMaze4x4", 3, 10_000, 10 / 21)],
)
def test_the_crf_agent_nears_the_best_from_few_steps(name, horizon, steps, best):
    agents = [pulse.CRFAgent(horizon).fit(pulse.collect(maze(name), steps, seed)) for seed in range(3)]
    assert np.mean([pulse.evaluate(agent, maze(name), 5_000) for agent in agents]) > 0.9 * best


@pytest.mark.parametrize(
    "settings",
    [{"l1": "significant"}, {"l1": 1e-4}, {"l1": 1e-4, "expansion": pulse.Gradual()}, {"lookahead": 2}],
    ids=str,
)
@pytest.mark.parametrize("kind", AGENTS[:2])
def test_other_settings_solve_it_too(kind, settings):
    assert pulse.evaluate(kind(2, 0.5, **settings).fit(pulse.collect(maze(), 3_000)), maze(), 400) == 0.25


def test_cross_validation_solves_it():
    assert pulse.evaluate(pulse.CRFAgent(2, l1="cv").fit(pulse.collect(maze(), 600)), maze(), 400) == 0.25


@pytest.mark.parametrize(
    "agent",
    [
        pulse.LinearQAgent(1, 0.9, l1=0),
        pulse.LinearQAgent(1, 0.9, l1=0, method="residual"),
        pulse.LinearQAgent(1, 0.9),
        pulse.UTreeValueAgent(1, 0.9),
        pulse.UTreeModelAgent(1, 0.9),
    ],
)
def test_q_equals_the_exact_values(agent):
    env = Table([[(1, 0.0), (0, -1.0)], [(2, 1.0), (None, 2.0)], [(0, 0.5), (None, -3.0)]])
    agent.fit(pulse.collect(env, 2_000)).reset(0)
    for state, q in enumerate(env.exact_q(0.9)):
        assert list(agent.action_values().values()) == pytest.approx(q, abs=1e-3)
        agent.observe(0, (state + 1) % 3, env.moves[state][0][1])


@every_agent
def test_nothing_is_gained_past_a_terminal_step(kind):
    """Ending pays 1 and going on 0.3: past the end, that would look like 1 at every step."""
    env = gym.wrappers.TimeLimit(Table([[(None, 1.0), (0, 0.3)]]), 20)
    assert pulse.evaluate(kind(1, 0.9).fit(pulse.collect(env, 1_000)), env, 100) == pytest.approx(0.3)


@every_agent
def test_a_time_limit_is_no_end(kind):
    agent = kind(1, 0.9).fit(pulse.collect(gym.wrappers.TimeLimit(Table([[(0, 1.0)]]), 3), 300))
    agent.reset(0)
    assert agent.action_values()[0] == pytest.approx(10, abs=1e-3)


@every_agent
@pytest.mark.parametrize(
    ("space", "show"),
    [
        (spaces.MultiDiscrete([3, 2]), lambda cue, rng: np.array([rng.integers(3), cue])),
        (spaces.Box(-2, 2, (1,)), lambda cue, rng: np.float32([(2 * cue - 1) * rng.uniform(0.5, 1)])),
        (
            spaces.Dict(
                {"a": spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2, start=-1)]), "b": spaces.Discrete(1)}
            ),
            lambda cue, rng: {"b": 0, "a": (rng.integers(2), cue - 1)},
        ),
    ],
)
def test_every_kind_of_observation_is_remembered(kind, space, show):
    env = Cue(space, show)
    settings = {"lookahead": 2} if kind is pulse.CRFAgent else {}
    assert pulse.evaluate(kind(2, 0.5, bins=10, **settings).fit(pulse.collect(env, 2_000)), env, 500) > 0.9


@every_agent
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_unit_of_reward_does_not_matter(kind, scale):
    plain = maze("CheeseMaze")
    scaled = gym.wrappers.TransformReward(maze("CheeseMaze"), lambda r: r * scale)
    first, second = (actions(kind(2, 0.5).fit(pulse.collect(env, 600)), env) for env in (plain, scaled))
    assert first == second


@pytest.mark.parametrize("kind", AGENTS[:2])
def test_refitting_drops_the_rules_of_a_world_that_is_gone(kind):
    agent = kind(4, 0, lookahead=2).fit(pulse.collect(Cue(delay=2), 1_000))
    changed = Cue(delay=4)
    assert {c.lag for rule in agent.features_ for c in rule.conditions if c.channel == "observation"} == {2}
    agent.refit(pulse.collect(changed, 1_000, agent=agent, epsilon=0.5))
    assert {c.lag for rule in agent.features_ for c in rule.conditions if c.channel == "observation"} == {4}
    assert pulse.evaluate(agent, changed, 300) > 0.98


def test_refitting_starts_from_the_present_features():
    """Without looking ahead, a fresh search does not see this rule."""
    env = Cue(delay=3)
    agent = pulse.CRFAgent(3, 0, l1=0.02, lookahead=2).fit(pulse.collect(env, 4_000))
    agent.lookahead = 1
    later = pulse.collect(env, 4_000, seed=1)
    assert pulse.evaluate(agent.refit(later), env, 300) > 0.98
    assert pulse.evaluate(agent.fit(later), env, 300) < 0.7


@every_agent
def test_acting_and_learning_in_turn(kind):
    agent = kind(2, 0.5)
    history = pulse.collect(maze(), 50)
    for seed in range(1, 5):
        recent = pulse.collect(maze(), 400, seed, agent=agent.refit(history), epsilon=0.6)
        history = pulse.History.concat([history, recent])
    assert pulse.evaluate(agent.refit(history), maze(), 400) == 0.25


@every_agent
def test_saved_and_copied_agents_go_on_alike(kind, tmp_path):
    env = gym.wrappers.TimeLimit(maze("CheeseMaze"), 30)
    agent = kind(2, 0.6).fit(pulse.collect(env, 600))
    agent.reset(0)
    agent.observe(3, 1, -0.1)
    agent.save(tmp_path / "agent")
    values = agent.action_values()
    others = [pulse.load(tmp_path / "agent"), copy.deepcopy(agent)]
    for other in others:
        assert (type(other), other.discount, other.features_) == (kind, 0.6, agent.features_)
        assert other.action_values() == values
        assert actions(other, env, 25) == actions(agent, env, 25)
        pd.testing.assert_frame_equal(other.rules(), agent.rules())


@every_agent
@pytest.mark.parametrize("version", [1, 2])
def test_the_first_two_formats_open(kind, version):
    agent = pulse.load(SAVED / f"{kind.__name__}-{version}.safetensors")
    assert agent.action_values() == pytest.approx(
        dict(enumerate(json.loads((SAVED / "values-1.json").read_text())[kind.__name__])), abs=1e-3
    )
    assert pulse.evaluate(agent, maze(), 400) == 0.25


@every_agent
def test_the_third_format_opens_with_its_steps(kind):
    agent = pulse.load(SAVED / f"{kind.__name__}-3.safetensors")
    expected = json.loads((SAVED / "values-3.json").read_text())[kind.__name__]
    assert list(agent.action_values().values()) == pytest.approx(expected, abs=1e-3)
    assert len(agent.history_) == 601
    assert pulse.evaluate(agent, maze(), 400) == 0.25


@every_agent
def test_a_history_made_by_hand_works_with_its_own_labels(kind):
    rng = np.random.default_rng(0)
    light = rng.choice(["red", "green"], 600)
    action = rng.choice(["stop", "go"], 600)
    reward = np.where(action == "go", np.where(np.roll(light, 1) == "green", 1, -5), 0)
    agent = kind(1, 0.5).fit(pulse.History({"action": action, "light": light, "reward": reward}))
    for seen, expected in [("green", "go"), ("red", "stop")]:
        agent.reset({"light": seen})
        assert agent.act() == expected
    with pytest.raises(ValueError, match="use the channel 'light'"):
        agent.reset({"lamp": "red"})


@every_agent
def test_one_step_without_reward_is_enough_to_act(kind):
    assert pulse.evaluate(kind().fit(pulse.collect(maze(), 1)), maze(), 10) == 0


@every_agent
def test_mistakes_are_named(kind):
    with pytest.raises(ValueError, match="not fitted"):
        kind().reset(0)
    with pytest.raises(ValueError, match="Call reset"):
        kind().fit(pulse.collect(maze(), 20)).act()
    with pytest.raises(ValueError, match="discount must be"):
        kind(discount=1)
    for columns, message in [
        ({"action": [0, 1]}, "needs the channel 'reward'"),
        ({"action": [0, 1], "reward": [0, np.inf]}, "row 2 is infinite"),
        ({"action": [0, 1], "reward": [0, 1], "terminated": [True, False]}, "goes on after a terminated"),
    ]:
        with pytest.raises(ValueError, match=message):
            kind().fit(pulse.History(columns))
