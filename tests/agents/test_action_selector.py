import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import swar
from bench.agents.tasks import TASKS, Gearbox
from tests.agents.toys import BRIEF


@pytest.fixture(scope="module")
def gearbox():
    env = swar.RedundantActions(Gearbox(), 100, shuffle_seed=0)
    return env, swar.ActionSelector(random_state=0).fit(*swar.random_transitions(env, 5_000))


@pytest.fixture
def log():
    """Dimension 1 moves the state, and dimension 3 only the reward, by its size."""
    rng = np.random.default_rng(0)
    states = rng.normal(size=(1_500, 2))
    actions = rng.uniform(-1, 1, (1_500, 5))
    return states, actions, 0.9 * states + 0.1 * actions[:, [1]], states[:, 0] - actions[:, 3] ** 2


def support(*log):
    return swar.ActionSelector(BRIEF, random_state=0).fit(*log).get_support(indices=True).tolist()


@pytest.mark.parametrize("task", TASKS)
def test_the_true_dimensions_of_the_papers_tasks_are_found(task):
    env = swar.RedundantActions(gym.make(TASKS[task]), 100, shuffle_seed=3)
    selector = swar.ActionSelector(random_state=0).fit(*swar.random_transitions(env, 5_000))
    assert selector.get_support(indices=True).tolist() == env.true_dimensions.tolist()


def test_state_wise_masks(gearbox):
    env, selector = gearbox
    states = swar.random_transitions(env, 2_000, seed=1).observations
    truth = np.zeros((2_000, 104), bool)
    truth[:, env.true_dimensions] = Gearbox.truth(states)
    tpr, fdr = swar.metrics.tpr_fdr(truth, selector.select(states))
    assert tpr >= 95 and fdr <= 5


def test_a_saved_selector_comes_back_exactly(gearbox, tmp_path):
    selector = gearbox[1]
    states = np.random.default_rng(0).uniform(-1, 1, (500, 6))
    selector.save(tmp_path / "selector.swar")
    np.testing.assert_array_equal(swar.load(tmp_path / "selector.swar").select(states), selector.select(states))


def test_rewards_add_the_dimensions_that_move_only_them(log):
    assert support(*log[:3]) == [1]
    assert support(*log) == [1, 3]


def test_units_and_dicts_do_not_matter(log):
    states, actions, reached, rewards = log
    before, after = ({"far": 1e6 + 1e3 * s[:, 0], "tiny": 1e-9 * s[:, 1:]} for s in (states, reached))
    assert support(before, 50 + 1e-3 * actions, after, 1e8 * rewards) == [1, 3]


@pytest.mark.parametrize(
    ("effect", "expected"),
    [(lambda a: a[:, 2] * a[:, 4], [1, 2, 4]), (lambda a: np.cos(2 * np.pi * a[:, 0]), [0, 1])],
    ids=["a pair", "a wave"],
)
def test_effects_without_a_slope_are_found(log, effect, expected):
    states, actions, reached, _ = log
    actions[:, [2, 4]] = np.sign(actions[:, [2, 4]])
    assert support(states, actions, reached + 0.1 * effect(actions)[:, None]) == expected


@pytest.mark.parametrize(("weak", "on"), [(0.04, True), (0, False)])
def test_a_dimension_is_masked_only_where_it_has_no_effect(weak, on):
    rng = np.random.default_rng(0)
    states = rng.normal(size=(4_000, 2))
    actions = rng.uniform(-1, 1, (4_000, 3))
    reached = states + rng.normal(0, 0.002, states.shape)
    reached[:, 0] += np.where(states[:, 1] > 0, 1, weak) * actions[:, 0]
    selector = swar.ActionSelector(random_state=0).fit(states, actions, reached)
    assert selector.select([[0, 1], [0, -1]]).tolist() == [[True, False, False], [on, False, False]]


def test_columns_are_matched_by_name(log):
    states, actions, reached, _ = log
    reached[:, 0] = 0.9 * states[:, 0] + (states[:, 1] > 0) * actions[:, 0]
    before, after = (pd.DataFrame(rows, columns=["x", "y"]) for rows in (states, reached))
    selector = swar.ActionSelector(random_state=0).fit(before, actions, after[["y", "x"]])
    assert selector.select(pd.DataFrame({"y": [1, -1], "x": [-1, 1]}))[:, 0].tolist() == [True, False]
    assert support(before, actions, after.add_prefix("next_")) == [0, 1]
    with pytest.raises(ValueError, match="must have all of"):
        selector.select(before.rename(columns={"y": "z"}))


def test_a_dimension_that_follows_the_state_earns_nothing_by_it(log):
    states, actions, reached, _ = log
    actions[:, 0] = np.tanh(states[:, 0]) + 0.4 * actions[:, 0]
    assert support(states, actions, reached) == [1]


def test_a_dimension_that_never_varies_is_kept_with_a_warning(log):
    log[1][:, 4] = 0.5
    with pytest.warns(UserWarning, match="dimensions 4 are kept untested"):
        assert support(*log[:3]) == [1, 4]


def test_with_no_effect_all_are_kept_with_a_warning(log):
    states, actions, _, _ = log
    with pytest.warns(UserWarning, match="all 5 are kept"):
        assert support(states, actions, np.roll(states, 1, axis=0)) == [0, 1, 2, 3, 4]


def test_the_papers_recipe_finds_the_dimension(log):
    recipe = swar.InvaseRecipe(penalty=0.2, steps=600, batch_size=128, learning_rate=1e-3, batch_norm=False)
    rates = swar.ActionSelector(recipe, random_state=0).fit(*log[:3]).select(*log[:2]).mean(0)
    assert rates.round().tolist() == [0, 1, 0, 0, 0]


def test_bad_logs_are_refused(log, gearbox):
    states, actions, reached, rewards = log
    with pytest.raises(ValueError, match="1,500 observations, 1,499 actions"):
        support(states, actions[1:], reached)
    with pytest.raises(ValueError, match="differ in shape"):
        support(states, actions, reached[:, :1])
    with pytest.raises(ValueError, match="rewards contains NaN"):
        support(states, actions, reached, rewards * np.nan)
    with pytest.raises(ValueError, match=r"shape \(rows, 6\)"):
        gearbox[1].select(states)
