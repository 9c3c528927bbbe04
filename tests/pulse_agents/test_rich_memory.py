"""Conditions on the whole episode: in a fit, in a memory and in the planner's kernel."""

import numpy as np
import pytest
from hypothesis import given

import pulse
from pulse import Absent, Ahead, AtLeast, Condition, Ever, Exactly, First, Last, OneOf, Since
from pulse._agents.knowledge import AgentRule, Head, Knowledge
from pulse._agents.memory import Memory
from pulse._agents.model_graph import PackedModel
from pulse._agents.rich import Tallies
from pulse._conditions.predicate import condition_from_json, parse
from pulse._data.alphabet import Alphabet
from tests.pulse_agents.worlds import Sign
from tests.strategies import seeds

ALPHABETS = {"action": Alphabet((0, 1)), "observation": Alphabet((0, 1, 2)), "reward": Alphabet((0, 1))}
CONDITIONS = [
    Condition(channel, None, value)
    for channel in ("observation", "action")
    for value in [
        First(1),
        Last(0),
        Ever(1),
        Absent(0),
        AtLeast(3, 1),
        AtLeast(32, OneOf([0, 1])),
        Exactly(2, 1),
        Ahead(1, 0, 1),
        Ahead(4, 1, 0),
        Since(Ahead(2, 1, 0), "reward", 1),
        Since(Ahead(1, 0, 1), "observation", 2),
        Since(AtLeast(2, 1), "reward", 1),
        Since(AtLeast(1, 1), "observation", 1),
        Since(Absent(0), "action", 1),
    ]
]


def holds(condition, rows):
    """After these rows of an episode, by the words of the docs."""
    channel, _, value = condition
    if isinstance(value, Since):
        restarts = [number for number, row in enumerate(rows, start=1) if row.get(value.channel) == value.value]
        return holds(Condition(channel, None, value.count), rows[max(restarts, default=0) :])
    seen = [row[channel] for row in rows if channel in row]
    wanted = [0, 1] if isinstance(value.value, OneOf) else [value.value]
    count = sum(each in wanted for each in seen)
    match value:
        case First():
            return seen[:1] == wanted
        case Last():
            return seen[-1:] == wanted
        case Ever():
            return count > 0
        case Absent():
            return count == 0
        case AtLeast():
            return count >= value.times
        case Exactly():
            return count == value.times
        case Ahead():
            lead = 0
            for each in seen:
                lead = np.clip(lead + (each == value.value) - (each == value.rival), -4, 4)
            return lead >= value.by


def random_episode(rng):
    steps = [
        {"action": int(rng.integers(2)), "observation": int(rng.integers(3)), "reward": int(rng.random() < 0.2)}
        for _ in range(rng.choice([0, 5, 80]))
    ]
    return [{"observation": int(rng.integers(3))}, *steps]


@given(seeds)
def test_a_fit_sees_the_conditions_as_defined(rng):
    episodes = [random_episode(rng) for _ in range(3)]
    codes = {name: np.array([row.get(name, -1) for rows in episodes for row in rows]) for name in ALPHABETS}
    tallies = Tallies(codes, ALPHABETS, np.array([len(rows) for rows in episodes]))
    for condition in CONDITIONS:
        expected = [holds(condition, rows[: step + 1]) for rows in episodes for step in range(len(rows))]
        assert tallies.holds(condition).tolist() == expected, condition


def random_conjunctions(rng):
    return [tuple(CONDITIONS[i] for i in rng.choice(len(CONDITIONS), rng.integers(1, 3), False)) for _ in range(8)]


@given(seeds)
def test_a_memory_sees_the_conditions_as_defined(rng):
    conjunctions = random_conjunctions(rng)
    memory = Memory(conjunctions, ALPHABETS)
    rows = random_episode(rng)
    for step, row in enumerate(rows):
        state = memory.step(state, **row) if step else memory.start(**row)  # noqa: F821
        expected = [all(holds(each, rows[: step + 1]) for each in conditions) for conditions in conjunctions]
        assert memory.unpack(memory.due(state))[memory.final_bits].tolist() == expected


@given(seeds)
def test_the_planners_kernel_steps_a_memory_as_python_does(rng):
    heads = []
    for channel in ("observation", "reward"):
        rules = [AgentRule(each, (Condition(channel, 0, 1),), 0.1, 1) for each in random_conjunctions(rng)]
        n_classes = len(ALPHABETS[channel].labels)
        heads.append(Head([channel], np.arange(n_classes)[:, None], np.zeros(n_classes), rules))
    model = PackedModel(Knowledge(ALPHABETS, heads, np.arange(2.0), np.zeros((1, 3), np.int32), 1), softmax=True)
    memory = model.memory
    first, *rows = random_episode(rng)
    state = memory.start(**first)
    for row in rows:
        graph = model.graph(1, 0, 1)
        graph.expand(np.array([graph.add(memory.words(state))]), 1, 0)
        in_kernel = {int.from_bytes(words.tobytes(), "little") for words in np.asarray(graph.memories)[: graph.n_nodes]}
        assert in_kernel == {state, *(memory.step(state, *outcome) for outcome in np.ndindex(2, 3, 2))}
        state = memory.step(state, **row)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (Exactly(2, "left"), "sound = left (exactly 2 times in this episode)"),
        (
            Since(AtLeast(3, "left"), "action", "open"),
            "sound = left (at least 3 times since the last step where action = open)",
        ),
        (Ahead(2, "left", "right"), "sound = left (at least 2 ahead of sound = right in this episode)"),
        (
            Since(Ahead(1, "left", "right"), "action", "open"),
            "sound = left (at least 1 ahead of sound = right since the last step where action = open)",
        ),
        (Since(Absent("left"), "action", "open"), "no sound = left (since the last step where action = open)"),
    ],
)
def test_the_counts_have_words_and_json(value, words):
    predicate = parse(Condition("sound", None, value))
    assert predicate.in_words(None) == words
    assert condition_from_json(predicate.to_json(lambda label: label)) == predicate.condition


@pytest.mark.parametrize("kind", [pulse.CRFAgent, pulse.LinearQAgent])
def test_a_sign_is_remembered_beyond_the_horizon_and_in_a_file(kind, tmp_path):
    history = pulse.collect(Sign(), 4_000)
    assert pulse.evaluate(kind(2, 0.5).fit(history), Sign(), 3_000) < 0.65 * Sign.best
    agent = kind(2, 0.5, conditions="rich").fit(history)
    agent.save(tmp_path / "agent")
    loaded = pulse.load(tmp_path / "agent")
    assert loaded.features_ == agent.features_
    assert pulse.evaluate(loaded, Sign(), 3_000) > 0.95 * Sign.best


def test_a_lead_falls_across_the_end_of_a_word():
    lead = (Condition("observation", None, Ahead(4, 1, 0)),)
    for lag in range(56, 62):
        rules = [
            AgentRule(each, (Condition("observation", 0, 1),), 0.1, 1)
            for each in [(Condition("action", lag, 0),), lead]
        ]
        head = Head(["observation"], np.arange(3)[:, None], np.zeros(3), rules)
        model = PackedModel(Knowledge(ALPHABETS, [head], np.arange(2.0), np.zeros((1, 3), np.int32), 1), softmax=True)
        memory = model.memory
        state = memory.start(1)
        for _ in range(3):
            state = memory.step(state, 0, 1, 0)
        graph = model.graph(1, 0, 1)
        graph.expand(np.array([graph.add(memory.words(state))]), 1, 0)
        in_kernel = np.asarray(graph.memories)[: graph.n_nodes].tolist()
        assert memory.words(memory.step(state, 0, 0, 0)).tolist() in in_kernel


def test_a_value_is_not_its_own_rival():
    with pytest.raises(ValueError, match="its own rival"):
        Memory([(Condition("observation", None, Ahead(1, 0, OneOf([0, 1]))),)], ALPHABETS)


def test_a_rival_is_a_plain_value():
    with pytest.raises(ValueError, match="its rival must be a symbol"):
        Memory([(Condition("observation", None, Ahead(1, 0, Ever(1))),)], ALPHABETS)


def test_a_basis_says_that_leads_are_for_agents():
    basis = pulse.Basis(pulse.History({"sound": [0, 1, 1, 0]}), 2)
    with pytest.raises(ValueError, match="only an agent"):
        basis.evaluate([(Condition("sound", None, Ahead(1, 0, 1)),)])
