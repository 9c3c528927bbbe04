"""Particular faults, and what is said of them."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

import pulse
import swar
from pulse._agents.knowledge import AgentRule, Head, Knowledge
from pulse._agents.policies import Planning
from pulse._data.alphabet import Alphabet
from swar._io import archive as archives
from swar._io.archive import MAX_HEADER_BYTES, save_archive
from tests.damage.mutations import read
from tests.damage.samples import SAMPLES, TESTS, aim


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.swar"


def sound(name, path):
    SAMPLES[name].write(path)
    return read(path)


@pytest.mark.parametrize(
    ("name", "array", "change", "reason"),
    [
        ("CRF 4", "intercepts", lambda a: a[:1], r"'intercepts' has shape \(1,\), not \(2,\)"),
        ("CRF 4", "weight", lambda a: a * np.nan, "'weight' holds NaN"),
        ("CRF 4", "classes", lambda a: a + 7, "'classes' names no classes"),
        ("CRFAgent 2", "intercepts.0", lambda a: a[:1], "'intercepts.0' has shape"),
        ("td3", "adam.critics.0.exp_avg", lambda a: a[:1], "'adam.critics.0.exp_avg' has shape"),
        ("td3", "actor.weights", lambda a: a * np.inf, "'actor.weights' holds NaN"),
        ("td3", "replay", lambda a: a[:1], "'replay' has shape"),
        ("ActionSelector", "mean", lambda a: a.astype(int), "'mean' cannot be of int64"),
    ],
)
def test_an_array_that_does_not_fit_is_named(name, array, change, reason, path):
    archive = sound(name, path)
    save_archive(path, replace(archive, arrays=archive.arrays | {array: change(archive.arrays[array])}))
    with pytest.raises(ValueError, match=f"swar is damaged: the array {reason}"):
        SAMPLES[name].open(path)


@pytest.mark.parametrize("name", ["CRF 4", "LinearQAgent 2", "InvaseRegressor, fast", "ActionSelector", "dyn-swar"])
def test_an_extra_array_or_a_version_below_one_is_refused(name, path):
    archive = sound(name, path)
    for changed in replace(archive, arrays=archive.arrays | {"extra": np.zeros(1)}), replace(archive, version=0):
        save_archive(path, changed)
        with pytest.raises(ValueError, match=r"is damaged: (the array 'extra' has no place|there is no format 0)"):
            SAMPLES[name].open(path)


@pytest.mark.parametrize("lag", [True, 1.0, -1, 10**9, {"nearest": 3, "furthest": 1}, {"seconds": 60}])
def test_a_lag_that_no_fit_gives_is_refused(lag, path):
    archive = sound("CRF 4", path)
    archive.content["rules"][0][0][0]["lag"] = lag
    save_archive(path, archive)
    with pytest.raises(ValueError, match="is damaged"):
        pulse.load(path)


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden": [60_000, 60_000]},
        {"batch_size": 10**9},
        {"buffer_size": 10**15},
        {"target_noise": 10**30},
        {"batch_size": True},
    ],
)
def test_settings_that_cannot_be_used_are_refused(settings, path):
    archive = sound("td3", path)
    archive.content["config"] |= settings
    save_archive(path, archive)
    with pytest.raises(ValueError, match="is damaged"):
        swar.load(path)


@pytest.mark.parametrize("content", ["[" * 100_000 + "]" * 100_000, "{", "7"], ids=["deep", "cut", "no object"])
def test_content_that_is_no_sound_object_is_refused(content, path):
    metadata = {"kind": "pulse.CRF", "version": "4", "content": content, "sha256": archives._digest(content, {})}
    safetensors.numpy.save_file({}, path, metadata)
    with pytest.raises(ValueError, match="is damaged"):
        pulse.load(path)


def test_the_planner_has_room_for_chances_that_add_up_to_more_than_one():
    """As where a tree's leaves overlap."""
    n = 40_000  # more outcomes than the planner has edges
    alphabets = {"action": Alphabet((0,)), "observation": Alphabet(tuple(range(n))), "reward": Alphabet((1.0,))}
    rule = AgentRule((pulse.Condition("observation", 1, 0),), (pulse.Condition("observation", 0, 0),), 1.0, 1)
    head = Head(["observation", "reward"], np.c_[np.arange(n), np.zeros(n, int)], np.ones(n), [rule])
    knowledge = Knowledge(alphabets, [head], np.ones(1), starts=np.zeros((1, 3), np.int32), n_steps=1)
    policy = Planning(knowledge, 0.5, max_nodes=1, softmax=False)
    assert policy.values(0) == pytest.approx([2], abs=0.01)


def test_a_long_header_is_refused_unread(path, monkeypatch):
    path.write_bytes((MAX_HEADER_BYTES + 1).to_bytes(8, "little"))
    monkeypatch.delattr(safetensors, "safe_open")
    with pytest.raises(ValueError, match=f"is damaged.*limit of {MAX_HEADER_BYTES:,} bytes"):
        pulse.load(path)
    assert f"{MAX_HEADER_BYTES:,} bytes" in (TESTS.parent / "docs/formats.md").read_text(encoding="utf-8")


def test_saving_and_loading_share_the_limit(path, monkeypatch):
    sound("CRF 4", path)
    model = pulse.load(path)
    model.save(path)
    before = path.read_bytes()
    length = int.from_bytes(before[:8], "little")
    monkeypatch.setattr(archives, "MAX_HEADER_BYTES", length - 1)
    with pytest.raises(ValueError, match="Nothing was written"):
        model.save(path)
    assert path.read_bytes() == before
    monkeypatch.setattr(archives, "MAX_HEADER_BYTES", length)
    pulse.load(path).save(path)


def test_an_agent_that_has_diverged_does_not_replace_its_file(path):
    sound("td3", path)
    agent = swar.load(path)
    agent._trainer.learner.actor.weights[0] = np.nan
    with pytest.raises(ValueError, match="diverged"):
        agent.save(path)
    swar.load(path, env=aim()).learn(1)


def test_a_mistake_in_an_argument_is_not_blamed_on_the_file(path):
    sound("td3", path)
    with pytest.raises(ValueError, match=r"^device must be"):
        swar.load(path, device="tpu")
    with pytest.raises(ValueError, match=r"^The agent acts in"):
        swar.load(path, env=swar.RedundantActions(aim(), 1))
