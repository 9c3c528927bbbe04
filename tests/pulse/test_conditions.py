"""What every kind of condition must do. A kind's own file tests that the search finds it."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._agents.memory import Memory
from pulse._conditions.predicate import cases_of, condition_from_json, parse
from pulse._data.alphabet import STARTS, Alphabet
from pulse._features import Condition, Not, Scalar, Window

rng = np.random.default_rng(0)
LOG = pd.DataFrame(
    {
        "case": np.arange(600) // 25,
        "word": rng.choice(["on", "off", "idle", None], 600),
        "level": np.tile(np.arange(200), 3)[rng.permutation(600)] / 2,
    }
)
ALPHABETS = {"case": STARTS, "word": Alphabet(("idle", "off", "on")), "level": Alphabet.from_edges([20.0, 40.0, 60.0])}
HIGH = pd.Interval(60.0, math.inf, closed="left")
MIDDLE = pd.Interval(20.0, 60.0, closed="left")


def earlier(channel, lag):
    return LOG[channel].groupby(LOG["case"]).shift(lag)


EXAMPLES = {
    "word = on (2 steps earlier)": (Condition("word", 2, "on"), earlier("word", 2) == "on"),
    "not word = on (1 step earlier)": (Condition("word", 1, Not("on")), earlier("word", 1) != "on"),
    "level ≥ 60 (1 step earlier)": (Condition("level", 1, HIGH), earlier("level", 1) >= 60),
    "20 ≤ level < 60 (3 steps earlier)": (Condition("level", 3, MIDDLE), earlier("level", 3).between(20, 60, "left")),
    "the episode began (2 steps earlier)": (Condition("case", 2, pulse.START), LOG.groupby("case").cumcount() == 2),
    "word = off (2 to 3 steps earlier)": (
        Condition("word", Window(2, 3), "off"),
        (earlier("word", 2) == "off") | (earlier("word", 3) == "off"),
    ),
}
CONDITIONS = [condition for condition, _ in EXAMPLES.values()]


@pytest.mark.parametrize("words", EXAMPLES)
def test_its_words(words):
    assert parse(EXAMPLES[words][0]).in_words(None) == words


@pytest.mark.parametrize(
    "condition", [*CONDITIONS, Condition("level", 1, Scalar(50)), Condition(("a", 1), 1, (2, "b"))]
)
def test_its_json(condition):
    assert condition_from_json(json.loads(json.dumps(parse(condition).to_json(), allow_nan=False))) == condition


@pytest.mark.parametrize(("condition", "holds"), EXAMPLES.values())
def test_its_rows(condition, holds):
    basis = pulse.Basis(pulse.History(LOG, "case"), horizon=3)
    np.testing.assert_array_equal(basis.evaluate([(condition,)]).toarray().ravel(), holds)


@pytest.mark.parametrize(("condition", "holds"), EXAMPLES.values())
def test_a_memory_that_takes_a_step_at_a_time_agrees(condition, holds):
    memory = Memory(cases_of((condition,)), ALPHABETS)
    n_cases_met = []
    for _, episode in LOG.groupby("case"):
        first, *later = episode[["word", "level"]].to_dict("records")
        state = memory.start(first)
        for observation in later:
            n_cases_met.append((memory.due(state) & memory.finals).bit_count())
            state = memory.step(state, None, observation, None)
    np.testing.assert_array_equal(n_cases_met, holds[LOG["case"].duplicated()])


def test_a_kind_from_a_later_release_is_refused_by_name():
    with pytest.raises(ValueError, match="Upgrade swar-pulse"):
        condition_from_json({"channel": "word", "lag": 1, "value": {"rhymes with": "on"}})
