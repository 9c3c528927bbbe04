"""Which delay each dimension gets, and what the evidence says."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import swar
from bench.agents.tasks import Gearbox, LateBonus, LateMotors
from swar._actions.trajectories import NONE, Trajectories, chain
from tests.agents.toys import Slider, fitted, late_sliders, log_of


@pytest.fixture(scope="module")
def late_log():
    return swar.random_transitions(late_sliders(0, 3, 8), 2_000)


def test_a_real_robots_delays_are_exact_with_the_defaults():
    env = swar.RedundantActions(LateMotors(gym.make("Hopper-v5"), [3, 0, 8]), 20)
    selector = swar.ActionSelector(random_state=0).fit(*swar.random_transitions(env, 5_000))
    assert selector.delays_.tolist() == [3, 0, 8] + [-1] * 20


def test_evidence_says_how_late_how_strong_and_what_moves(late_log):
    evidence = fitted(*late_log).evidence()
    assert list(evidence) == ["kept", "delay", "strength", "moves", "score", "near_threshold", "doubt"]
    assert evidence["delay"].tolist() == [0, 3, 8, -1, -1, -1]
    assert evidence["kept"].tolist() == (evidence["score"] > 1).tolist() == [True] * 3 + [False] * 3
    assert [moves.split(",")[0] for moves in evidence["moves"]] == [f"observation[{j}]" for j in range(3)] + [""] * 3
    assert evidence["strength"].to_numpy() == pytest.approx([1, 1, 1, 0, 0, 0], abs=0.15)
    assert not evidence["near_threshold"].any() and not evidence["doubt"].any()


def test_a_dimension_near_the_threshold_is_marked():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(4_000, 1))
    actions = rng.uniform(-1, 1, (4_000, 14))
    gains = np.r_[np.linspace(0.08, 0.22, 12), 1, 0]
    reached = states + (actions @ gains + rng.normal(size=4_000))[:, None]
    evidence = fitted(states, actions, reached).evidence()
    marked = evidence["near_threshold"]
    assert marked[:12].any() and not marked[12:].any()
    assert (evidence["moves"][evidence["kept"]] == "observation").all()


def test_the_horizon_bounds_the_delays(late_log):
    assert fitted(*late_log, horizon=3).delays_[:3].tolist() == [0, 3, -1]
    assert fitted(*late_log, horizon=0).delays_[:3].tolist() == [0, -1, -1]
    assert fitted(*late_log, horizon=np.int64(100)).horizon_ < 25  # no episode is longer
    with pytest.raises(ValueError, match="horizon"):
        fitted(*late_log, horizon=-1)


def test_a_gradual_motor_is_as_late_as_its_first_response():
    log = swar.random_transitions(late_sliders(0, 4, inertia=0.8), 3_000)
    assert fitted(*log).delays_.tolist() == [0, 4, -1, -1, -1]


def test_a_response_that_builds_up_is_traced_to_its_start():
    twice_smoothed = LateMotors(LateMotors(Slider(), [2], inertia=0.75), [0], inertia=0.75)
    log = swar.random_transitions(swar.RedundantActions(twice_smoothed, 2), 4_000)
    assert fitted(*log).delays_.tolist() == [2, -1, -1]


def test_a_dimension_that_moves_only_a_later_reward():
    log = swar.random_transitions(swar.RedundantActions(LateBonus(Slider(), 5), 2), 2_000)
    evidence = fitted(*log).evidence()
    assert evidence["delay"].tolist() == [0, 5, -1, -1]
    assert evidence["moves"][1] == "reward"


def test_a_weak_late_effect_whose_sign_depends_on_the_state():
    states, actions, reached, _ = swar.random_transitions(swar.RedundantActions(Slider(), 3), 4_000)
    two_steps_ago = np.roll(actions[:, 2], 2) * (np.arange(4_000) % 25 >= 2)
    rewards = np.random.default_rng(0).normal(size=4_000) + 0.4 * np.sign(states[:, 0]) * two_steps_ago
    assert fitted(states, actions, reached, rewards).delays_.tolist() == [0, -1, 2, -1]


@pytest.mark.parametrize("delay", [1, 4])
def test_a_cost_that_is_charged_at_once_does_not_hide_a_late_motor(delay):
    states, actions, reached, rewards = swar.random_transitions(late_sliders(delay), 2_000)
    assert fitted(states, actions, reached, rewards - 5 * actions[:, 0] ** 2).delays_.tolist() == [delay, -1, -1, -1]


@pytest.mark.parametrize("seed", range(3))
def test_a_cost_in_a_column_of_its_own_does_not_leak_into_the_motion(seed):
    states, actions, reached, rewards = swar.random_transitions(late_sliders(2, 5, redundant=2), 8_000, seed)
    evidence = fitted(states, actions, reached, np.c_[rewards, -np.square(actions).sum(1)]).evidence()
    assert evidence["delay"].tolist() == [2, 5, 0, 0]
    assert evidence["moves"][2:].tolist() == ["reward[1]"] * 2


@pytest.mark.parametrize(("delay", "n_repeated"), [(0, 2), (3, 1), (5, 3), (2, 3)])
def test_an_observation_that_repeats_commands_does_not_hide_a_late_motor(delay, n_repeated):
    env = swar.PruneActions(late_sliders(delay), [True] * 4, delays=[n_repeated, 0, 0, 0])
    assert fitted(*swar.random_transitions(env, 3_000)).delays_.tolist() == [delay, -1, -1, -1]


def test_nor_does_one_that_repeats_them_clipped():
    states, actions, reached, _ = swar.random_transitions(late_sliders(3), 2_000)
    repeated = 10 - 3 * actions[:, :1].clip(-0.5, 0.5)
    last_repeated = np.roll(repeated, 1, axis=0) * (np.arange(2_000) % 25 > 0)[:, None]
    log = np.hstack([states, last_repeated]), actions, np.hstack([reached, repeated])
    assert fitted(*log).delays_.tolist() == [3, -1, -1, -1]


def test_nothing_is_seen_across_the_end_of_an_episode():
    states, actions, reached, rewards = swar.random_transitions(swar.RedundantActions(Slider(), 1), 5_000)
    rewards[25::25] += 10 * actions[24:-1:25, 1]  # each episode's last command decides the next one's first reward
    assert fitted(states, actions, reached, rewards).delays_.tolist() == [0, -1]


@pytest.mark.parametrize("order", ["shuffled", "in turns"])
def test_the_order_of_the_rows_does_not_matter(late_log, order):
    rows = np.random.default_rng(0).permutation(2_000) if order == "shuffled" else np.arange(2_000).reshape(4, -1).T
    assert fitted(*(column[rows.ravel()] for column in late_log)).delays_.tolist() == [0, 3, 8, -1, -1, -1]


def test_a_thin_sample_of_a_log_is_warned_of(late_log):
    rows = np.random.default_rng(0).permutation(2_000)[:300]
    with pytest.warns(UserWarning, match="may have been dropped: only 1.* of the transitions follow another"):
        assert fitted(*(column[rows] for column in late_log)).horizon_ == 0
    assert fitted(*(column[rows] for column in late_log), horizon=0).delays_[0] == 0


def test_observations_that_were_measured_twice_are_warned_of(late_log):
    states, actions, reached, _ = late_log
    with pytest.warns(UserWarning, match="near the last row's next observation, but not equal"):
        fitted(states, actions, reached + np.random.default_rng(0).normal(0, 1e-3, reached.shape))


@given(st.lists(st.integers(1, 6), min_size=1, max_size=8), st.integers(0, 2**32))
def test_chaining_finds_the_episodes_in_any_order(lengths, seed):
    rng = np.random.default_rng(seed)
    episodes = [rng.normal(size=(length + 1, 2)) for length in lengths]
    order = rng.permutation(sum(lengths))
    starts = np.vstack([episode[:-1] for episode in episodes])[order]
    ends = np.vstack([episode[1:] for episode in episodes])[order]
    previous = chain(starts, ends)
    is_first = np.isin(order, np.cumsum([0, *lengths]))
    assert (previous[is_first] == NONE).all()
    assert (order[previous[~is_first]] == order[~is_first] - 1).all()


def test_chaining_never_guesses_among_equal_observations():
    starts, ends = np.array([[0, 1, 0, 1, 0], [1, 2, 1, 0, 3]], float)[:, :, None]
    assert chain(starts, ends).tolist() == [NONE, 0, NONE, 2, 3]


@pytest.mark.parametrize("n_envs", [1, 10, 500])
def test_a_long_log_is_sampled_in_stretches_of_its_episodes(n_envs):
    steps = np.arange(10_000.0)[:, None]
    whole = Trajectories(steps, steps, steps + n_envs, steps, chain(steps, steps + n_envs), [])
    log = whole.at_most(3_000, np.random.default_rng(0))
    follows = log.previous != NONE
    assert len(log) == 3_000 and follows.sum() >= 2_997 - 0.3 * n_envs
    assert (log.next_observations[log.previous[follows]] == log.observations[follows]).all()


def smooth_noise(memory):
    rng = np.random.default_rng(0)
    noise = np.zeros(4)

    def policy(_):
        noise[:] = memory * noise + rng.normal(0, 0.5 * np.sqrt(1 - memory**2), 4)
        return noise

    return policy


def held_noise(steps):
    commands = iter(np.random.default_rng(0).uniform(-1, 1, (3_000, 4)).repeat(steps, 0))
    return lambda _: next(commands)


@pytest.mark.parametrize("policy", [lambda: smooth_noise(0.9), lambda: held_noise(4)], ids=["smooth", "held"])
def test_commands_that_resemble_their_past_do_not_make_a_motor_seem_prompt(policy):
    assert fitted(*log_of(late_sliders(3), policy(), 3_000)).delays_.tolist() == [3, -1, -1, -1]


def test_commands_too_smooth_to_tell_a_delay_are_warned_of():
    sweep = iter(np.sin(0.1 * np.arange(2_000))[:, None])
    with pytest.warns(UserWarning, match="cannot tell (how late|whether) action dimensions 0"):
        assert fitted(*log_of(late_sliders(3, redundant=0), lambda _: next(sweep), 2_000)).delays_.tolist() == [0]


def test_a_prompt_dimension_keeps_its_gate_beside_a_late_one():
    env = LateMotors(Gearbox(), [0, 0, 0, 2])
    selector = swar.ActionSelector(random_state=0).fit(*swar.random_transitions(env, 5_000))
    states = swar.random_transitions(env, 1_000, seed=1).observations
    assert selector.delays_.tolist() == [0, 0, 0, 2]
    assert (selector.select(states) == Gearbox.truth(states)).mean() > 0.97


def test_delays_and_evidence_are_saved(late_log, tmp_path):
    selector = fitted(*late_log, horizon=9)
    selector.save(tmp_path / "selector.swar")
    loaded = swar.load(tmp_path / "selector.swar")
    pd.testing.assert_frame_equal(loaded.evidence(), selector.evidence())
    assert (loaded.horizon, loaded.horizon_, loaded.delays_.tolist()) == (9, 9, selector.delays_.tolist())


def test_a_mask_that_was_overruled_is_saved(late_log, tmp_path):
    selector = fitted(*late_log)
    selector.support_[[0, 4]] = False, True
    selector.save(tmp_path / "selector.swar")
    assert swar.load(tmp_path / "selector.swar").delays_.tolist() == [-1, 3, 8, -1, 0, -1]


def test_a_pickle_from_the_first_release_opens(late_log):
    state = fitted(*late_log).__getstate__()
    old = swar.ActionSelector.__new__(swar.ActionSelector)
    old.__setstate__({name: state[name] for name in state.keys() - {"horizon", "horizon_", "delays_", "_findings"}})
    assert old.horizon == 8 and old.evidence()["delay"].tolist() == [0, 0, 0, -1, -1, -1]
