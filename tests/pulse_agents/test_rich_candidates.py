"""Which rich conditions an agent's search is offered."""

import numpy as np
import pytest

import pulse
from bench.pulse.noisy_worlds import Signpost, Tiger
from pulse._agents.experience import Experience
from pulse._data.history import source_of


def offered(history):
    experience = Experience(source_of(history), 5, {})
    experience.add_rich_conditions([])
    return [each.value for each in experience._rich]


def leads(history):
    counts = [each.count for each in offered(history) if isinstance(each, pulse.Since)]
    return {each for each in counts if isinstance(each, pulse.Ahead)}


def test_a_readings_rival_is_the_one_that_comes_in_the_same_place():
    pairs = {(lead.value, lead.rival) for lead in leads(pulse.collect(Signpost(), 3_000))}
    assert {(0, 1), (1, 0)} <= pairs
    assert len(pairs) <= 2 * Signpost().n_observations


@pytest.mark.parametrize("seed", range(6))
def test_leads_span_the_cheap_steps_where_random_actions_make_all_rewards_as_common(seed):
    assert {pulse.Ahead(2, 0, 1), pulse.Ahead(2, 1, 0)} <= leads(pulse.collect(Tiger(), 3_000, seed))


def test_the_leads_of_many_values_leave_room_for_exact_counts():
    rng = np.random.default_rng(0)
    n_episodes, length = 1_000, 20
    columns = {
        "observation": rng.integers(80, size=n_episodes * length),
        "action": rng.integers(2, size=n_episodes * length),
        "reward": np.tile(np.arange(length) == length - 1, n_episodes).astype(float),
        "episode": np.arange(n_episodes).repeat(length),
    }
    history = pulse.History(columns, episode="episode")
    assert {pulse.Ahead, pulse.Exactly} <= set(map(type, offered(history)))


def test_rewards_stored_as_text_get_the_same_leads():
    rng = np.random.default_rng(0)
    rewards = rng.choice([-100, -1, 10], 3_000)
    others = {"observation": rng.integers(2, size=3_000), "action": rng.integers(3, size=3_000)}
    of_numbers = leads(pulse.History({**others, "reward": rewards}))
    assert pulse.Ahead(2, 0, 1) in of_numbers
    assert leads(pulse.History({**others, "reward": rewards.astype(str)})) == of_numbers
