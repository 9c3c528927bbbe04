"""The planner and the memory that it searches over, against value iteration on whole windows."""

from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from pulse import Condition, Not
from pulse._agents import model_graph, policies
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


def planning(heads, discount, max_nodes):
    knowledge = Knowledge(ALPHABETS, heads, np.array([-2.0, 3.0]), np.array([[-1, 0, -1, -1]], np.int32), n_steps=1)
    return policies.Planning(knowledge, discount, max_nodes, softmax=True)


def random_heads(rng):
    return [random_head(rng, channel) for channel in CHANNELS[1 : rng.choice([3, 4])]]


@given(seeds, st.sampled_from([0, 0.5, 0.9]))
def test_a_model_with_few_memories_is_solved_exactly(monkeypatch, rng, discount):
    monkeypatch.setattr(model_graph, "LEAST_CHANCE", 1e-12)
    heads = random_heads(rng)
    policy = planning(heads, discount, max_nodes=100)
    for row, q in zip(*exact_values(heads, discount), strict=True):
        state = policy.memory.step(policy.memory.start(0), *row)
        np.testing.assert_allclose(policy.values(state), q, atol=1e-3)
    assert policy._plan._graph.n_nodes <= 13  # equal windows share a node


@given(seeds, st.sampled_from([1, 3]))
def test_with_few_nodes_the_values_stay_within_the_rewards_and_ignore_earlier_decisions(rng, max_nodes):
    heads = random_heads(rng)
    forward, backward = (planning(heads, 0.9, max_nodes) for _ in range(2))
    rows = product(*(ALPHABETS[name].labels for name in CHANNELS[:3]))
    states = [forward.memory.step(forward.memory.start(0), *row) for row in rows]
    values = np.array([forward.values(state) for state in states])
    np.testing.assert_array_equal(values[::-1], [backward.values(state) for state in states[::-1]])
    assert -20.001 <= values.min() <= values.max() <= 30.001


@given(seeds)
def test_outcomes_are_drawn_by_their_chances(rng):
    policy = planning(random_heads(rng), 0.9, max_nodes=1)
    graph = policy._model.graph(1, 100, 1)
    node = np.array([graph.add(policy.memory.words(policy.memory.start(0)))])
    graph.expand(node, 1, 100)
    uniforms = (np.arange(10_000) + 0.5) / 10_000
    drawn = graph.draw(np.repeat(node, 10_000), np.ones(10_000, int), uniforms)
    values = rng.random(graph.n_nodes)
    expected = graph.action_values(node, values, 1) - graph.action_values(node, values, 0)
    np.testing.assert_allclose(np.r_[values, 0][drawn].mean(), expected[0, 1], atol=2e-3)
