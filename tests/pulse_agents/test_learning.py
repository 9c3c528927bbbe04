"""`learn`, and the progress and time budget of any fit."""

import dataclasses
import itertools
import pickle
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import pulse
from bench.pulse.noisy_worlds import Signpost, Tiger
from bench.pulse.pomdp import Model
from pulse._agents import watch
from pulse._agents.experience import Experience
from pulse._data.history import source_of
from tests.pulse.logs import numbers_of
from tests.pulse_agents.test_acting import every_agent, maze
from tests.pulse_agents.worlds import Cue, Lock, Sign


@every_agent
def test_the_small_maze_is_solved(kind):
    agent = kind(2).learn(maze(), 1_500)
    assert pulse.evaluate(agent, maze(), 400) == 0.25
    assert len(agent.history_) == 1_501


@every_agent
def test_exploration_finds_what_random_steps_miss(kind):
    assert np.nansum(numbers_of(pulse.collect(Lock(), 2_000))["reward"]) == 0
    assert pulse.evaluate(kind(1).learn(Lock(), 2_000), Lock(), 100) == 0.1


def test_by_default_it_remembers_beyond_the_horizon():
    assert pulse.evaluate(pulse.CRFAgent(2).learn(Sign(), 3_000), Sign(), 3_000) > 0.95 * Sign.best


@pytest.mark.parametrize("world", [Tiger, Signpost])
@pytest.mark.no_cover
def test_it_pays_for_information_in_a_noisy_world(world):
    model = Model(world())
    agent = pulse.CRFAgent(6).learn(world(), 20_000)
    assert model.reward_per_step(agent, 5_000, 0) > 0.9 * model.reward_per_step(model.solver, 5_000, 0)
    assert agent.rules()["rule"].str.contains("ahead of").any()


def test_random_steps_are_enough_to_learn_when_to_listen():
    model = Model(Tiger())
    agent = pulse.CRFAgent(5).fit(pulse.collect(Tiger(), 20_000, seed=7))
    assert model.reward_per_step(agent, 3_000, 0) > 0.6 * model.reward_per_step(model.solver, 3_000, 0) > 0


@every_agent
def test_a_saved_agent_learns_on_as_the_original_does(kind, tmp_path):
    env = gym.wrappers.TimeLimit(maze("CheeseMaze"), 50)
    agent = kind(2).learn(env, 400)
    agent.save(tmp_path / "agent")
    others = [pulse.load(tmp_path / "agent"), pickle.loads(pickle.dumps(agent))]
    earlier = numbers_of(agent.history_)["action"]
    actions = numbers_of(agent.learn(env, 300).history_)["action"]
    np.testing.assert_array_equal(actions[: len(earlier)], earlier)
    assert np.isfinite(actions).sum() == 700
    for other in others:
        assert other.learn(env, 300).features_ == agent.features_


def test_a_last_model_that_earns_less_is_dropped(monkeypatch, capsys):
    agent = pulse.LinearQAgent(2, verbose=True)
    sound_fit = agent._learn

    def fit_that_fails_at_last(experience, *others):
        (head,) = sound_fit(experience, *others)
        return [dataclasses.replace(head, rules=[]) if experience.acted.sum() == 12_000 else head]

    monkeypatch.setattr(agent, "_learn", fit_that_fails_at_last)
    assert pulse.evaluate(agent.learn(maze(), 12_500), maze(), 400) == 0.25
    assert "Going back to the model from 10,200 steps" in capsys.readouterr().err
    assert len(agent.history_) == 12_501


def test_counts_are_not_since_a_reward_that_ends_the_episode():
    experience = Experience(source_of(pulse.collect(Sign(), 1_000)), 5, {})
    experience.add_rich_conditions([])
    kinds = {type(condition.value) for condition in experience._rich}
    assert pulse.AtLeast in kinds
    assert pulse.Since not in kinds


def test_it_goes_on_from_the_history_of_a_fit():
    history = pulse.collect(maze(), 500)
    agent = pulse.CRFAgent(2).fit(history)
    assert agent.history_ is history
    assert len(agent.learn(maze(), 100).history_) == 602


def test_a_history_may_name_a_dicts_parts_by_their_keys():
    env = Cue(gym.spaces.Dict(cue=gym.spaces.Discrete(2)), lambda cue, _: {"cue": cue})
    columns = numbers_of(pulse.collect(env, 300))
    history = pulse.History({name.removeprefix("observation."): values for name, values in columns.items()})
    assert pulse.evaluate(pulse.CRFAgent(2).fit(history).learn(env, 300), env, 200) > 0.98


def test_a_refit_to_its_own_steps_keeps_them_for_a_file(tmp_path):
    agent = pulse.CRFAgent(2).learn(maze(), 100)
    agent.refit(agent.history_).save(tmp_path / "agent")
    assert len(pulse.load(tmp_path / "agent").history_) == 101


def test_a_float64_in_a_float32_space_is_recognised():
    env = Cue(gym.spaces.Box(0, 1, (1,)), lambda cue, _: np.array([0.1 + 0.2 * cue]))
    assert pulse.evaluate(pulse.CRFAgent(2).learn(env, 500), env, 200) > 0.98


@every_agent
def test_a_pickle_from_the_first_release_acts_and_learns(kind):
    agent = kind(2, 0.5).fit(pulse.collect(maze(), 3_000))
    for name in ("max_seconds", "verbose", "conditions", "_gathered"):
        vars(agent).pop(name, None)
    for name in ("starts", "n_steps"):
        del vars(agent._learned)[name]
    agent = pickle.loads(pickle.dumps(agent))
    assert pulse.evaluate(agent, maze(), 400) == 0.25
    assert pulse.evaluate(agent.learn(maze(), 3_000), maze(), 400) == 0.25


def test_a_few_new_steps_do_not_undo_a_saved_model():
    agent = pulse.load(Path(__file__).parent / "saved" / "CRFAgent-1.safetensors")
    features = agent.features_
    with pytest.warns(UserWarning, match="kept its model"):
        agent.learn(maze(), 20)
    assert agent.features_ == features


def test_an_environment_that_fails_leaves_the_last_turns_model():
    steps = itertools.count()
    env = gym.wrappers.TransformReward(maze(), lambda reward: reward if next(steps) < 1_400 else np.nan)
    agent = pulse.CRFAgent(2)
    with pytest.raises(ValueError, match="gave the reward nan"):
        agent.learn(env, 2_000)
    assert pulse.evaluate(agent, maze(), 400) == 0.25


def test_another_environment_is_refused_and_nothing_is_lost():
    agent = pulse.CRFAgent(2).learn(maze(), 100)
    with pytest.raises(ValueError, match="are from 'pulse/DelayedMaze2x2-v0', not 'pulse/DelayedMaze4x4-v0'"):
        agent.learn(maze("DelayedMaze4x4"), 100)
    with pytest.raises(ValueError, match="this environment gives"):
        agent.learn(Cue(gym.spaces.MultiBinary(1)), 100)
    with pytest.raises(ValueError, match="which this environment lacks"):
        agent.learn(Cue(), 100)
    assert len(agent.history_) == 101


@every_agent
def test_progress_goes_to_standard_error(kind, capsys):
    kind(2).learn(maze(), 400)
    assert capsys.readouterr() == ("", "")
    agent = kind(2, verbose=True).learn(maze(), 400)
    assert re.search(r"^400 of 400 steps: .* features$", capsys.readouterr().err, re.MULTILINE)
    agent.fit(agent.history_)
    assert re.search("features|leaves", capsys.readouterr().err)


@every_agent
def test_a_fit_that_runs_out_of_time_says_so_and_can_act(kind, monkeypatch):
    history = pulse.collect(maze("DelayedMaze4x4"), 2_000)
    n_features = len(kind(3).fit(history).features_)
    monkeypatch.setattr(watch, "monotonic", itertools.count().__next__)  # each look at the clock takes a second
    with pytest.warns(UserWarning, match="stopped at max_seconds=12"):
        agent = kind(3, max_seconds=12).fit(history)
    assert 0 < len(agent.features_) < n_features
    assert pulse.evaluate(agent, maze("DelayedMaze4x4"), 100) >= 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_seconds": 0}, "max_seconds must be"),
        ({"max_seconds": "1"}, "max_seconds must be"),
        ({"conditions": "all"}, "conditions must be"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        pulse.CRFAgent(**settings)


def test_a_reward_in_an_array_is_a_number():
    env = gym.wrappers.TransformReward(maze(), lambda reward: np.array([reward]))
    agent = pulse.CRFAgent(2).learn(env, 600)
    assert pulse.evaluate(agent, env, 400) == 0.25
    with pytest.raises(ValueError, match="must be one number"):
        pulse.collect(gym.wrappers.TransformReward(maze(), lambda reward: np.array([reward] * 2)), 5)
