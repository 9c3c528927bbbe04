"""Causes that no single condition gives away."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import pulse
from tests.pulse.logs import shifted
from tests.pulse_agents.worlds import Cue


def xor_log(steps, channels, first, second, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({f"c{c}": rng.random(steps) < 0.5 for c in range(channels)})
    one, other = (shifted(frame[name].to_numpy(), lag) for name, lag in (first, second))
    return frame.assign(y=one ^ other ^ (rng.random(steps) < noise))


def lagged_channels(model):
    return {condition[:2] for rule in model.features_ for condition in rule.conditions}


def test_a_noisy_xor_among_20_channels_and_50_lags_is_found_exactly():
    causes = ("c3", 50), ("c17", 23)
    history = pulse.History(xor_log(20_000, 20, *causes))
    model = pulse.CRF("y", 50, lookahead=2).fit(history)
    assert lagged_channels(model) == set(causes)
    assert len(model.features_) == 2
    assert model.log_loss(history) < 0.335  # the noise alone costs 0.325
    assert pulse.CRF("y", 50).fit(history).features_ == []


def test_a_pair_is_found_on_a_kept_feature():
    frame = xor_log(40_000, 12, ("c1", 9), ("c2", 4), noise=0)
    rng = np.random.default_rng(1)
    frame["y"] = np.where(shifted(frame["c0"].to_numpy(), 2), frame["y"], rng.random(len(frame)) < 0.05)
    model = pulse.CRF("y", 10, lookahead=2, expansion=OnlyOn("c0")).fit(pulse.History(frame))
    assert lagged_channels(model) == {("c0", 2), ("c1", 9), ("c2", 4)}


class OnlyOn:
    """Every feature begins with this channel."""

    def __init__(self, channel):
        self.channel = channel

    def expand(self, kept, basis):
        yield (), basis.where(channels=self.channel)
        yield from ((parent, basis) for parent in kept)


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_no_rules(seed):
    frame = xor_log(5_000, 8, ("c0", 1), ("c1", 1), noise=0.5, seed=seed)
    assert pulse.CRF("y", 20, lookahead=2, windows=True).fit(pulse.History(frame)).features_ == []


def test_an_agent_repeats_a_cue_from_64_steps_ago():
    env = Cue(delay=64)
    agent = pulse.CRFAgent(70, discount=0.0, lookahead=2).fit(pulse.collect(env, 5_000))
    assert pulse.evaluate(agent, env, 1_063) == 1_000 / 1_063


def best_objective(frame, horizon, max_order, l1):
    """Of a solver that is given every conjunction."""
    basis = pulse.Basis(pulse.History(frame), horizon)
    conjunctions = [each for order in range(1, max_order + 1) for each in combinations(basis, order)]
    inputs = np.unique(basis.evaluate(conjunctions).toarray(), axis=1)
    inputs = np.column_stack([np.ones(len(frame)), inputs, -inputs])
    classes = pd.get_dummies(frame["y"]).to_numpy(float)
    penalty = np.r_[0, np.full(inputs.shape[1] - 1, l1)][:, None]

    def objective(flat):
        logits = inputs @ (weights := flat.reshape(len(penalty), -1))
        value = (special.logsumexp(logits, axis=1) - (logits * classes).sum(axis=1)).mean() + (penalty * weights).sum()
        return value, (inputs.T @ (special.softmax(logits, axis=1) - classes) / len(frame) + penalty).ravel()

    lowest = np.repeat(np.r_[-np.inf, np.zeros(len(penalty) - 1)], classes.shape[1])
    options = {"ftol": 1e-14, "gtol": 1e-9, "maxiter": 5_000}
    bounds = optimize.Bounds(lowest, np.inf)
    return optimize.minimize(objective, np.zeros(len(lowest)), jac=True, bounds=bounds, options=options).fun


@pytest.mark.parametrize("seed", range(6))
def test_the_certified_objective_is_that_of_every_conjunction(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers([2, 2, rng.integers(2, 4)], size=(150, 3)), columns=["a", "b", "y"])
    l1 = rng.uniform(0.01, 0.03)
    max_order = int(rng.integers(2, 4))
    model = pulse.CRF("y", 2, l1=l1, max_order=max_order, certify=60).fit(pulse.History(frame))
    assert (model.certificate_.proven, model.certificate_.proven_order) == (True, max_order)
    assert model.rounds_[-1].objective == pytest.approx(best_objective(frame, 2, max_order, l1), abs=1e-7)


def test_the_greedy_result_can_be_worse_than_the_certified_one(tmp_path):
    frame = xor_log(3_000, 3, ("c0", 2), ("c1", 1), noise=0.05)
    frame["y"] ^= shifted(frame["c2"].to_numpy(), 2)  # three conditions, which pairs do not give away either
    history = pulse.History(frame)
    greedy = pulse.CRF("y", 2, l1=0.02, max_order=3, lookahead=2).fit(history)
    certified = pulse.CRF("y", 2, l1=0.02, certify=60).fit(history)
    assert certified.rounds_[-1].objective < greedy.rounds_[-1].objective - 0.1
    assert lagged_channels(certified) == {("c0", 2), ("c1", 1), ("c2", 2)}
    assert str(certified.certificate_) == "Proven: no conjunction of any order would improve the objective."
    assert greedy.certificate_ is None
    certified.save(tmp_path / "model")
    assert pulse.load(tmp_path / "model").certificate_ == certified.certificate_


def test_a_spent_budget_says_what_was_not_proven():
    history = pulse.History(xor_log(5_000, 20, ("c0", 1), ("c1", 1), noise=0.5))
    certificate = pulse.CRF("y", 30, l1=0.02, max_order=6, certify=0.3).fit(history).certificate_
    assert not certificate.proven
    assert certificate.proven_order < 4
    assert "within the time budget" in str(certificate)


@pytest.mark.parametrize("l1", ["significant", 1e-3])
def test_no_feature_passes_max_order(l1):
    history = pulse.History(pulse.datasets.planted_log(50_000, channels=4, horizon=3, rules=3).columns())
    model = pulse.CRF("y", 3, l1=l1, max_order=2, lookahead=2).fit(history)
    assert max(len(rule.conditions) for rule in model.features_) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"certify": 5}, "give l1 as a number"),
        ({"certify": True, "l1": 0.1}, "budget in seconds"),
        ({"certify": 5, "l1": 0.1, "windows": True}, "plain conditions only"),
        ({"thresholds": 1.0}, "True or False"),
        ({"max_order": 0}, "max_order must be"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        pulse.CRF("y", 2, **settings)
