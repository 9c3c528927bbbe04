"""What a GPU user's program does around this package, as far as a CPU can show it."""

import copy
import gc
import pickle
import threading
from contextlib import contextmanager

import gymnasium as gym
import numpy as np
import pytest
import torch

import swar
from bench.agents.tasks import Gearbox
from swar._agents.replay import Replay
from tests.agents.toys import Aim, late_sliders, small


@contextmanager
def default_device():
    """Meta tensors hold no values, so a tensor that takes the default device spoils the result."""
    torch.set_default_device("meta")
    try:
        yield
    finally:
        torch.set_default_device(None)


SURROUNDINGS = [default_device, lambda: torch.device("meta"), lambda: torch.autocast("cpu"), torch.inference_mode]


def agent_results(kind, folder):
    agent = small(kind, late_sliders(2), warmup=600).learn(860)  # past TD-SWAR's first test of the dimensions
    agent.save(folder / "agent.swar")
    loaded = swar.load(folder / "agent.swar", late_sliders(2), "cpu").learn(5)
    states = [[0.1], [0.7]]
    return loaded.predict(states, deterministic=False)[0], loaded.q_values(states), loaded.action_mask(states)


def action_selector_results(folder):
    log = swar.random_transitions(Gearbox(), 1_500)
    swar.ActionSelector(swar.FastRecipe(steps=150), random_state=0, device="cpu").fit(*log).save(folder / "a.swar")
    loaded = swar.load(folder / "a.swar")
    return loaded.select(log.observations), loaded.evidence()["score"].to_numpy()


def estimator_results(recipe, folder):
    X, y, _ = swar.datasets.make_syn("syn4", 1_500, 11, random_state=0)
    model = swar.InvaseClassifier(recipe, random_state=0, device="cpu").fit(X, y)
    model.save(folder / "model.swar")
    loaded = swar.load(folder / "model.swar")
    return loaded.predict_proba(X), loaded.selection_proba(X), loaded.select(X), model.feature_importances_


PROGRAMS = {
    "Dyn-SWAR": lambda folder: agent_results(swar.DynSWAR, folder),
    "TD-SWAR": lambda folder: agent_results(swar.TDSWAR, folder),
    "ActionSelector": action_selector_results,
    "fast": lambda folder: estimator_results(swar.FastRecipe(steps=60), folder),
    "ic-invase": lambda folder: estimator_results(swar.InvaseRecipe(steps=5), folder),
}


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.no_cover
def test_a_callers_torch_settings_change_no_result(name, tmp_path):
    expected = PROGRAMS[name](tmp_path)
    for surroundings in SURROUNDINGS:
        with surroundings():
            np.testing.assert_equal(PROGRAMS[name](tmp_path), expected)


def test_an_environment_keeps_the_callers_settings():
    seen = set()
    env = gym.wrappers.TransformReward(Aim(), lambda reward: seen.add(torch.empty(0).device.type) or reward)
    with default_device():
        small(swar.TD3, env, warmup=5).learn(10)
        network = swar.SelectorNetwork(3, 2)
    assert seen == {"meta"}
    assert all(weights.isfinite().all() for weights in network.parameters())


@pytest.mark.parametrize(
    ("error", "blames_the_size"), [(torch.OutOfMemoryError("no room"), True), (RuntimeError("driver fault"), False)]
)
def test_only_a_lack_of_memory_is_blamed_on_the_buffers_size(error, blames_the_size, monkeypatch):
    def fail(*_, **__):
        raise error

    replay = Replay(1_000, 3, 1)
    monkeypatch.setattr(torch, "empty", fail)
    with pytest.raises(
        ValueError if blames_the_size else RuntimeError, match="buffer_size" if blames_the_size else "driver"
    ):
        replay.reserve(torch.device("meta"))


def test_a_buffer_too_large_for_the_cpu_is_named():
    with pytest.raises(ValueError, match="Lower buffer_size"):
        small(swar.TD3, Aim(), buffer_size=2**58)


@pytest.fixture
def reservations(monkeypatch):
    """For each time that a replay takes its whole memory, how many others hold theirs."""
    counts = []
    reserve = Replay.reserve

    def holding():
        gc.collect()
        return sum(type(each) is Replay and len(each._rows) == 54_321 for each in gc.get_objects())

    def counting(replay, device):
        if replay._size is None:
            counts.append(holding())
        reserve(replay, device)

    monkeypatch.setattr(Replay, "reserve", counting)
    return counts


def test_no_more_than_one_whole_replay_is_held(reservations, tmp_path):
    agent = small(swar.DynSWAR, late_sliders(0), warmup=600, buffer_size=54_321).learn(610)
    assert reservations == [0, 0]
    agent.save(tmp_path / "agent.swar")
    swar.load(tmp_path / "agent.swar").save(tmp_path / "again.swar")
    assert len(reservations) == 2
    assert swar.load(tmp_path / "again.swar", late_sliders(0)).learn(1).num_timesteps == 611


def test_an_agent_with_captured_updates_is_pickled_and_copied():
    agent = small(swar.TDSWAR, Aim(), warmup=10).learn(20)
    steps = agent._trainer._update_steps
    for step in steps.values():
        step.graph = threading.Lock()  # like a CUDA graph, it can be neither
    twins = pickle.loads(pickle.dumps(agent)), copy.deepcopy(agent)
    assert len(steps) == 2
    expected = agent.learn(10).q_values([0.5])
    assert [twin.learn(10).q_values([0.5]) for twin in twins] == [expected] * 2


def test_a_sampler_carries_the_state_of_a_device_that_is_not_here():
    state = {"seed": 3, "calls": 2, "devices": {"cuda:7": list(range(16))}}
    sampler = swar.MaskSampler()
    sampler.load_state_dict(state)
    assert pickle.loads(pickle.dumps(sampler)).state_dict() == sampler.state_dict() == state


@pytest.mark.parametrize("saved_on", ["cpu", "cpu:1"])
def test_a_sampler_goes_on_from_a_devices_state(saved_on):
    """The CPU's generator stands in for an accelerator's."""
    chances = torch.full((500,), 0.5)
    original = swar.MaskSampler(0)
    original._draw_on_device(chances, (500,))
    state = original.state_dict()
    state["devices"] = {saved_on: state["devices"]["cpu"]}
    expected = original._draw_on_device(chances, (500,))
    generator = original._generator(chances.device)
    for sampler in (swar.MaskSampler(1), original):
        with default_device():
            sampler.load_state_dict(state)
            assert torch.equal(sampler._draw_on_device(chances, (500,)), expected)
    assert original._generator(chances.device) is generator  # a graph may have registered it
