import math
from itertools import combinations

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._conditions.kinds.symbol_set import OneOf
from pulse._conditions.predicate import Domain, parse
from pulse._data.alphabet import Alphabet
from tests.pulse.logs import chance_target, found, shifted

LETTERS = list("abcdefghijklmnopqrst")


def letters_log(seed, steps=20_000):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame({"letter": rng.choice(LETTERS, steps), "other": rng.integers(6, size=steps)})


def fit(frame, horizon=4, model=pulse.CRF, **settings):
    return model("y", horizon, conditions="rich", **settings).fit(frame)


@pytest.mark.parametrize("seed", range(3))
def test_symbols_that_act_alike_are_one_rule(seed, tmp_path):
    rng, frame = letters_log(seed)
    holds = shifted(frame["letter"].isin(list("ckq")), 2)
    model = fit(frame.assign(y=chance_target(rng, holds, 0.5)))
    model.save(tmp_path / "model")
    for each in (model, pulse.load(tmp_path / "model")):
        assert found(each) == {frozenset({("letter", 2, OneOf(list("qkc")))})}
        assert each.rules()["rule"].tolist() == ["letter is c, k or q (2 steps earlier) → y = 1 more likely"]
        np.testing.assert_array_equal(each.transform(frame).toarray().ravel(), holds)


def test_symbols_that_act_differently_stay_apart():
    rng, frame = letters_log(0)
    logits = 2 * shifted(frame["letter"] == "a", 1) - 2 * shifted(frame["letter"] == "b", 1)
    model = fit(frame.assign(y=rng.logistic(size=len(frame)) < logits))
    assert found(model) == {frozenset({("letter", 1, "a")}), frozenset({("letter", 1, "b")})}


def test_a_set_shows_an_effect_too_weak_for_any_one_symbol():
    rng, frame = letters_log(0, 3_000)
    frame["y"] = chance_target(rng, shifted(frame["letter"].isin(LETTERS[:8]), 3), 0.56, 0.42)
    assert pulse.CRF("y", 4).fit(frame).features_ == []
    ((condition,),) = found(fit(frame))
    assert condition.lag == 3
    assert len(condition.value.values ^ set(LETTERS[:8])) <= 3


def test_a_set_joins_other_conditions():
    rng, frame = letters_log(0)
    holds = shifted(frame["letter"].isin(list("abcd")), 3) & shifted(frame["other"].isin([1, 4]), 1)
    assert found(fit(frame.assign(y=chance_target(rng, holds)))) == {
        frozenset({("letter", 3, OneOf(list("abcd"))), ("other", 1, OneOf([1, 4]))})
    }


def test_a_set_fits_in_a_window():
    rng, frame = letters_log(0)
    holds = np.any([shifted(frame["letter"].isin(["e", "f"]), lag) for lag in range(3, 7)], axis=0)
    assert found(fit(frame.assign(y=chance_target(rng, holds)), 8)) == {
        frozenset({("letter", pulse.Window(3, 6), OneOf(["e", "f"]))})
    }


@pytest.mark.parametrize("l1", ["significant", 0.02])
def test_a_set_moves_a_number(l1):
    rng, frame = letters_log(0)
    frame["y"] = rng.normal(shifted(frame["letter"].isin(list("amt")), 1))
    model = fit(frame, 4, pulse.Regressor, l1=l1, max_features=40)
    assert found(model) == {frozenset({("letter", 1, OneOf(list("amt")))})}


@pytest.mark.parametrize("seed", range(5))
def test_noise_gives_no_set(seed):
    rng, frame = letters_log(seed, 5_000)
    frame["code"] = [f"e{code}" for code in rng.zipf(1.3, len(frame)) % 200]
    assert fit(frame.assign(y=rng.random(len(frame)) < 0.2)).features_ == []


def test_all_sets_together_raise_no_more_false_alarms_than_the_symbols_do():
    domain = Domain({"letter": Alphabet(tuple(LETTERS[:8]))}, horizon=1)
    sets = [OneOf(each) for size in range(2, 9) for each in combinations(LETTERS[:8], size)]
    assert sum(math.exp(-parse(("letter", 1, each)).cost(domain)) for each in sets) <= 8


def test_the_wrapper_remembers_a_set():
    env = gym.make("pulse/CheeseMaze-v0")
    cells = np.random.default_rng(0).integers(6, size=5_000)
    model = fit({"observation": cells, "y": shifted(np.isin(cells, [0, 3]), 2)}, 2)
    wrapped = pulse.TEFObservation(env, model)
    assert wrapped.parts == [(("observation", 1, OneOf([0, 3])),), (("observation", 0, OneOf([0, 3])),)]
    wrapped.reset(seed=0)
    env.action_space.seed(0)
    seen = np.array([wrapped.step(env.action_space.sample())[0] for _ in range(200)])
    in_set = np.isin(seen[:, :6].argmax(axis=1), [0, 3])
    assert in_set.any()
    np.testing.assert_array_equal(seen[1:, 6:], np.c_[in_set[:-1], in_set[1:]])


def test_one_text_is_not_taken_for_its_letters():
    with pytest.raises(TypeError, match="list of symbols"):
        OneOf("CRP")


@pytest.mark.parametrize("seed", range(3))
def test_a_set_names_no_symbol_that_never_occurs_with_the_rest_of_its_rule(seed):
    rng, frame = letters_log(seed)
    letter = frame["letter"]
    frame["alert"] = letter.isin(list("abcdef")) & (rng.random(len(frame)) < 0.5)
    holds = shifted(frame["alert"] & letter.isin(list("abc")), 2)
    assert found(fit(frame.assign(y=chance_target(rng, holds)))) == {
        frozenset({("alert", 2, True), ("letter", 2, OneOf(list("abc")))})
    }


def test_a_larger_set_always_costs_more():
    domain = Domain({"letter": Alphabet(tuple(LETTERS))}, horizon=1)
    costs = [parse(("letter", 1, OneOf(LETTERS[:size]))).cost(domain) for size in range(2, 20)]
    assert (np.diff(costs) > 0).all()
