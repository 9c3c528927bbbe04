"""Meta tensors hold no values, so any read by the host, or any shape that depends on values, fails on them."""

import copy
import pickle
from importlib import import_module

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import swar
from bench.agents.tasks import Gearbox
from swar._actions.gate import ActionGate
from swar._agents.learner import Learner
from swar._agents.replay import Replay
from swar._agents.selecting_learner import SelectingLearner
from tests.agents.toys import SMALL, Aim, mean_miss, small

META = torch.device("meta")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []
        self.devices = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        tensors = [leaf for leaf in tree_leaves([args, kwargs, result]) if isinstance(leaf, torch.Tensor)]
        self.devices |= {tensor.device for tensor in tensors}
        self.calls.append((function, [tensor.shape for tensor in tensors]))
        return result


class MetaGenerator(torch.Generator):
    device = META


@pytest.fixture
def meta_as_accelerator(monkeypatch):
    monkeypatch.setattr(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", lambda *_: None)
    monkeypatch.setattr("swar._parts.sampler.MaskSampler._generator", lambda *_: None)


@pytest.mark.parametrize("agent", ["td3", "td-swar", "td-swar with baselines", "dyn-swar"])
def test_the_update_stays_on_the_device_and_never_waits_for_it(agent, meta_as_accelerator):
    shared = 3, 4, SMALL, torch.Generator(), MetaGenerator()
    if agent.startswith("td-swar"):
        learner = SelectingLearner(*shared, swar.TDRecipe(draws=1 if "baselines" in agent else 2))
    else:
        learner = Learner(*shared, ActionGate([3, 8, 2], "Tanh", [0, 2], 4).float() if agent == "dyn-swar" else None)
    replay = Replay(100, 3, 4)
    recordings = []
    for size in (10, 20, 30):
        replay.restore(torch.empty(size, 12), np.zeros(size, np.int32), size)
        replay.reserve(META)
        with Recorder() as recorder:
            learner.update(replay, with_actor=True)
        recordings.append(recorder)
    assert recordings[1].devices == {META}
    assert recordings[1].calls == recordings[2].calls
    assert {values.device for values in learner.arrays().values()} == {META}


@needs_cuda
@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize("kind", [swar.TD3, swar.TDSWAR, swar.DynSWAR])
def test_learning_on_cuda_and_moving_to_the_cpu(kind, graph, tmp_path):
    env, fresh = (swar.RedundantActions(Aim(), 2) for _ in range(2))
    small(kind, env, device="cuda", discount=0.5, warmup=600, cuda_graph=graph).learn(1_000).save(tmp_path / "a.swar")
    swar.load(tmp_path / "a.swar", env=env, device="cuda").learn(1_500).save(tmp_path / "a.swar")
    assert mean_miss(swar.load(tmp_path / "a.swar", env=env, device="cpu").learn(10), fresh) < 0.05


@needs_cuda
def test_the_action_selector_on_cuda():
    env = swar.RedundantActions(Gearbox(), 20)
    selector = swar.ActionSelector(random_state=0, device="cuda").fit(*swar.random_transitions(env, 5_000))
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3]


AGENTS = [(swar.TD3, None), (swar.TDSWAR, None), (swar.TDSWAR, "ic-invase"), (swar.DynSWAR, None)]


def on_cuda(kind, recipe, graph):
    env = swar.RedundantActions(Aim(), 3)
    return small(kind, env, device="cuda", recipe=recipe, warmup=600, cuda_graph=graph)


def assert_same_weights(agent, other):
    torch.testing.assert_close(agent._trainer.learner.arrays(), other._trainer.learner.arrays(), rtol=0, atol=0)


@needs_cuda
@pytest.mark.parametrize(("kind", "recipe"), AGENTS)
def test_a_graph_changes_no_result(kind, recipe):
    eager, captured = (on_cuda(kind, recipe, graph).learn(900) for graph in (False, True))
    assert_same_weights(captured, eager)


@needs_cuda
@pytest.mark.parametrize("graph", [False, True])
@pytest.mark.parametrize(("kind", "recipe"), AGENTS)
def test_saved_pickled_and_copied_agents_go_on_exactly_on_cuda(kind, recipe, graph, tmp_path):
    agent = on_cuda(kind, recipe, graph).learn(630)
    agent.save(tmp_path / "agent.swar")
    loaded = swar.load(tmp_path / "agent.swar", swar.RedundantActions(Aim(), 3), "cuda")
    twins = [loaded, pickle.loads(pickle.dumps(agent)), copy.deepcopy(agent)]
    agent.learn(20)
    for twin in twins:
        assert_same_weights(twin.learn(20), agent)
