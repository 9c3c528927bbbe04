import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import swar
from tests.agents.toys import Aim, late_sliders, small

SAVED = Path(__file__).parent / "saved"
AGENTS = [(swar.TD3, None), (swar.TDSWAR, None), (swar.TDSWAR, "ic-invase"), (swar.DynSWAR, None)]


def make():
    return swar.RedundantActions(Aim(), 3)


def whole_state(agent):
    return agent._trainer.learner.arrays() | {"replay": agent._trainer.replay.filled}


@pytest.mark.parametrize(("kind", "recipe"), AGENTS)
@pytest.mark.parametrize("pause", [300, 700], ids=["in the warm-up", "after it"])
def test_saving_and_loading_changes_nothing(kind, recipe, pause, tmp_path):
    straight, paused = (small(kind, make(), recipe=recipe, warmup=605, buffer_size=650) for _ in range(2))
    straight.learn(800)
    paused.learn(3).evaluate(make(), 1)
    paused.learn(pause - 3).predict([0.5], deterministic=False)
    paused.metadata["note"] = "é"
    paused.save(tmp_path / "agent.swar")

    resumed = swar.load(tmp_path / "agent.swar", env=make(), device="cpu").learn(800 - pause)

    assert (type(resumed), resumed.config, resumed.metadata) == (kind, straight.config, {"note": "é"})
    torch.testing.assert_close(whole_state(resumed), whole_state(straight), rtol=0, atol=0)


@pytest.mark.parametrize(("kind", "recipe"), AGENTS)
def test_pickled_and_copied_agents_learn_as_the_original_does(kind, recipe):
    agent = small(kind, make(), recipe=recipe, warmup=605, buffer_size=1_000_000).learn(625)
    pickled = pickle.dumps(agent)
    twins = pickle.loads(pickled), copy.deepcopy(agent)
    agent.learn(20)
    for twin in twins:
        torch.testing.assert_close(whole_state(twin.learn(20)), whole_state(agent), rtol=0, atol=0)
    assert len(pickled) < 5_000_000  # the empty part of the replay stays out


def test_numpy_settings_and_inference_mode_do_no_harm(tmp_path):
    agent = small(swar.TD3, make(), warmup=np.int64(5), policy_delay=np.int64(2)).learn(20)
    agent.save(tmp_path / "agent.swar")
    with torch.inference_mode():
        loaded = swar.load(tmp_path / "agent.swar", env=make(), device="cpu")
    torch.testing.assert_close(whole_state(loaded.learn(10)), whole_state(agent.learn(10)), rtol=0, atol=0)


def test_another_seed_gives_another_agent():
    first, second = (small(swar.TD3, make(), seed).predict([0.5])[0] for seed in (0, 1))
    assert (first != second).all()


def test_a_loaded_agent_needs_a_fitting_environment_only_to_learn(tmp_path):
    agent = small(swar.TD3, make(), warmup=5).learn(20)
    path = tmp_path / "agent.swar"
    agent.save(path)
    np.testing.assert_array_equal(swar.load(path, device="cpu").predict([0.3])[0], agent.predict([0.3])[0], strict=True)
    with pytest.raises(ValueError, match="no environment"):
        swar.load(path).learn(1)
    with pytest.raises(ValueError, match="The agent acts in"):
        swar.load(path, env=Aim())


@pytest.mark.parametrize("name", ["td3", "td-swar", "dyn-swar"])
def test_agents_of_every_released_format_open_and_learn_on(name):
    """These files are never regenerated: a new format adds files of its own."""
    expected = json.loads((SAVED / "format-1.json").read_text())[name]
    agent = swar.load(SAVED / f"format-1-{name}.swar", env=make(), device="cpu")
    np.testing.assert_allclose(agent.predict(expected["states"])[0], expected["actions"], atol=1e-5)
    np.testing.assert_allclose(agent.q_values(expected["states"]), expected["values"], atol=1e-5)
    assert agent.action_mask(expected["states"]).tolist() == expected["masks"]
    assert agent.learn(10).num_timesteps == expected["steps"] + 10


def test_action_selectors_of_every_released_format_open():
    expected = json.loads((SAVED / "format-1.json").read_text())["selector"]
    assert swar.load(SAVED / "format-1-selector.swar").select(expected["states"]).tolist() == expected["masks"]


def test_a_selector_of_format_1_knows_no_delays():
    selector = swar.load(SAVED / "format-1-selector.swar")
    assert selector.horizon_ == 0
    assert selector.delays_.tolist() == selector.evidence()["delay"].tolist() == (selector.get_support() - 1).tolist()


def test_td_swar_of_format_1_goes_on_with_its_own_update():
    assert not swar.load(SAVED / "format-1-td-swar.swar").recipe.invert_gradients


def test_a_warm_up_of_format_1_gets_its_episodes_back():
    agent = swar.load(SAVED / "format-1-dyn-swar-in-warm-up.swar", late_sliders(2, redundant=1), "cpu")
    assert agent.learn(1).pruner.delays_.tolist() == [2, -1]


@pytest.mark.parametrize("name", ["td3", "td-swar", "dyn-swar"])
def test_agents_of_format_2_open_and_learn_on(name):
    expected = json.loads((SAVED / "format-2.json").read_text())[name]
    agent = swar.load(SAVED / f"format-2-{name}.swar", env=late_sliders(2, redundant=1), device="cpu")
    actions, state = agent.predict(expected["states"])
    np.testing.assert_allclose(actions, expected["actions"], atol=1e-5)
    np.testing.assert_allclose(agent.q_values(expected["states"], state=state), expected["values"], atol=1e-5)
    assert agent.learn(10).num_timesteps == expected["steps"] + 10


def test_a_selector_of_format_2_opens():
    expected = json.loads((SAVED / "format-2.json").read_text())["selector"]
    selector = swar.load(SAVED / "format-2-selector.swar")
    assert selector.select(expected["states"]).tolist() == expected["masks"]
    assert selector.evidence().to_dict("list") == expected["evidence"]
