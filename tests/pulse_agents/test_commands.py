"""`pulse train`, and `pulse maze --learn`."""

import itertools

import gymnasium as gym
import pytest

import pulse
from tests.pulse_agents.worlds import Cue

MAZE = "pulse/DelayedMaze2x2-v0"


def test_train_prints_progress_rules_and_the_reward(run_pulse):
    status, out, err = run_pulse("train", MAZE, "--steps", "1500", "--horizon", "2")
    assert status == 0
    assert "1,500 of 1,500 steps" in err
    assert "observation = 0 (2 steps earlier)" in out
    assert "Reward per step: 0.25 over 10,000 steps." in out


def test_train_goes_on_from_a_saved_agent(run_pulse):
    short = ["train", "FrozenLake-v1", "--steps", "200", "--test-steps", "300", "--save", "agent"]
    assert "Return per episode" in run_pulse(*short, "--agent", "linear-q", "--horizon", "1")[1]
    assert run_pulse(*short, "--resume", "agent")[0] == 0
    agent = pulse.load("agent")
    assert (type(agent), agent.horizon) == (pulse.LinearQAgent, 1)
    assert len(agent.history_) - agent.history_.n_episodes == 400
    assert "Leave out --horizon" in run_pulse(*short, "--resume", "agent", "--horizon", "2")[2]


def test_train_saves_its_turns_when_it_is_stopped(run_pulse, monkeypatch):
    steps = itertools.count()

    def reward_or_ctrl_c(reward):
        if next(steps) == 1_000:
            raise KeyboardInterrupt
        return reward

    spec = gym.envs.registration.EnvSpec("Stopped-v0", lambda: gym.wrappers.TransformReward(Cue(), reward_or_ctrl_c))
    monkeypatch.setitem(gym.registry, spec.id, spec)
    status, _, err = run_pulse("train", spec.id, "--save", "agent")
    assert status == 130
    assert "Saved the agent after 623 steps" in err
    assert len(pulse.load("agent").history_) == 624


def test_train_leaves_out_an_observations_text(run_pulse, monkeypatch):
    space = gym.spaces.Dict({"cue": gym.spaces.Discrete(2), "mission": gym.spaces.Text(9)})
    spec = gym.envs.registration.EnvSpec("Told-v0", lambda: Cue(space, lambda cue, _: {"cue": cue, "mission": "go"}))
    monkeypatch.setitem(gym.registry, spec.id, spec)
    _, out, err = run_pulse("train", spec.id, "--steps", "600", "--horizon", "2", "--test-steps", "1000")
    assert "Leaving out the observation's 'mission'" in err
    assert "Reward per step: 0.999" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Pendulum-v1"], "need Discrete actions"),
        (["FrozenLaek-v1"], "FrozenLake"),
        ([MAZE, "--agent", "utree-value", "--conditions", "rich"], "crf and linear-q only"),
        ([MAZE, "--max-seconds", "0"], "max_seconds must be"),
        ([MAZE, "--resume", "model"], "holds a CRF, not an agent"),
        ([MAZE, "--save", "nowhere/agent"], "nowhere"),
    ],
)
def test_train_names_a_mistake_before_it_learns(run_pulse, arguments, message):
    pulse.CRF("reward", 1).fit(pulse.collect(gym.make(MAZE), 50)).save("model")
    status, _, err = run_pulse("train", *arguments)
    assert status != 0
    assert message in err
    assert "while exploring" not in err


def test_maze_can_learn_by_acting(run_pulse):
    _, out, err = run_pulse("maze", "2x2", "--learn", "--steps", "600")
    assert "600 of 600 steps" in err
    assert "100% of the best" in out
