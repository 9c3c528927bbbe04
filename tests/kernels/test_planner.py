"""The planner and the memory that it searches over, against value iteration on whole windows."""

from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from pulse import Condition, Not
from pulse._agents import policies
from pulse._agents.knowledge import AgentRule, Head, Knowledge
from pulse._agents.memory import Memory
from pulse._data.alphabet import Alphabet
from tests.strategies import seeds

ALPHABETS = {
    "action": Alphabet((0, 1)),
    "observation": Alphabet((0, 1, 2)),
    "reward": Alphabet((-2.0, 3.0)),
    "terminated": Alphabet((False, True)),
}
CHANNELS = list(ALPHABETS)


def random_conjunction(rng, horizon, n_known_now):
    places = [(name, lag) for lag in range(horizon + 1) for name in CHANNELS[: 3 if lag else n_known_now]]
    chosen = [places[i] for i in rng.choice(len(places), rng.integers(1, 4), replace=False)]
    values = [rng.choice(ALPHABETS[name].labels).item() for name, _ in chosen]
    return tuple(
        Condition(*place, Not(v) if rng.random() < 0.2 else v) for place, v in zip(chosen, values, strict=True)
    )


def holds(conditions, window):
    """window[lag] is a row of (action, observation, reward)."""

    def one(channel, lag, value):
        seen = window[lag][CHANNELS.index(channel)] if lag < len(window) else None
        return seen != value.value if isinstance(value, Not) else seen == value

    return all(one(*condition) for condition in conditions)


@given(seeds)
def test_memory_matches_the_windows(rng):
    conjunctions = [random_conjunction(rng, rng.choice([2, 70]), 0) for _ in range(12)]
    memory = Memory(conjunctions, ALPHABETS)
    rows = [(None, 1, None)]
    state = memory.start(1)
    for _ in range(90):
        expected = [holds(conditions, [None, *rows]) for conditions in conjunctions]
        np.testing.assert_array_equal(memory.unpack(memory.due(state))[memory.final_bits], expected)
        rows.insert(0, (rng.integers(2), rng.integers(4), rng.choice([-2.0, 3.0])))  # observation 3 is unknown
        state = memory.step(state, *rows[0])


def random_head(rng, channel):
    labels = ALPHABETS[channel].labels
    rules = [
        AgentRule(
            random_conjunction(rng, 1, CHANNELS.index(channel)),
            (Condition(channel, 0, labels[rng.integers(len(labels))]),),
            rng.normal(),
            1,
        )
        for _ in range(rng.choice([0, 3, 30]))
    ]
    return Head([channel], np.arange(len(labels))[:, None], rng.normal(size=len(labels)), rules)


def exact_values(heads, discount):
    """The last rows, and rows x actions of Q."""
    rows = list(product(*(ALPHABETS[name].labels for name in CHANNELS[:3])))
    chance, going_on = np.ones((2, len(rows), len(rows)))
    for (i, last), (j, row) in product(enumerate(rows), repeat=2):
        for position, head in enumerate(heads, start=1):
            labels = ALPHABETS[head.channels[0]].labels
            logits = head.intercepts.copy()
            for rule in head.rules:
                logits[labels.index(rule.outcome[0].value)] += rule.weight * holds(rule.conditions, [row, last])
            if position < 3:
                chance[i, j] *= special.softmax(logits)[labels.index(row[position])]
            else:
                going_on[i, j] = special.softmax(logits)[0]
    q = np.zeros((len(rows), 2))
    rewards = np.array(rows)[:, 2]
    for _ in range(300):
        q = (chance * (rewards + discount * going_on * q.max(axis=1))).reshape(len(rows), 2, -1).sum(axis=2)
    return rows, q


@given(seeds, st.sampled_from([0, 0.5, 0.9]), st.sampled_from([1, 10_000]))
def test_bounds_hold_the_exact_values_and_the_choice_is_best(monkeypatch, rng, discount, max_nodes):
    monkeypatch.setattr(policies, "LEAST_CHANCE", 1e-5)
    heads = [random_head(rng, channel) for channel in CHANNELS[1 : rng.choice([3, 4])]]
    planning = policies.Planning(Knowledge(ALPHABETS, heads, np.array([-2.0, 3.0])), discount, max_nodes, softmax=True)
    for row, q in zip(*exact_values(heads, discount), strict=True):
        state = planning.memory.step(planning.memory.start(0), *row)
        lower, upper = 3 * np.array(planning._planner.bounds(planning.memory.words(state)))
        assert (lower <= q + 5e-3).all()
        assert (upper >= q - 5e-3).all()
        assert max_nodes == 1 or q[planning.choose(state)] >= q.max() - 5e-3
    assert planning._planner.n_nodes <= 12  # equal windows share a node
