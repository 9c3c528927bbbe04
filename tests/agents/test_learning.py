import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import swar
from bench.agents.tasks import Gearbox
from tests.agents.toys import Aim, Counter, mean_miss, small

STATES = np.linspace(0.1, 0.9, 50)[:, None]


@pytest.mark.parametrize(
    ("low", "high", "dtype"), [((0, -5), (1, 20), np.float32), ((-100, -100), (100, 100), np.float64)]
)
def test_actions_and_noise_follow_each_dimensions_bounds(low, high, dtype):
    agent = small(swar.TD3, Aim(low, high, dtype), discount=0.5).learn(1_500)
    ranges = np.subtract(high, low)
    assert mean_miss(agent, Aim(low, high, dtype)) < 0.05
    warmup = (np.array(agent.env.taken[:300]) - low) / ranges
    assert (warmup.min(0) < 0.03).all() and (warmup.max(0) > 0.97).all()
    noisy, _ = agent.predict(np.full((2_000, 2), 0.5), deterministic=False)
    np.testing.assert_allclose(noisy.std(0), 0.1 * ranges / 2, rtol=0.1)


@pytest.mark.parametrize(("terminates", "value"), [(False, 10), (True, 1 / (1 - 0.9 * 0.8))])
def test_values_bootstrap_through_truncation_only(terminates, value):
    agent = small(swar.TD3, Counter(5, terminates, blind=True), discount=0.9, tau=0.1, batch_size=256).learn(2_000)
    assert agent.q_values(np.zeros(1)) == pytest.approx(value, rel=0.07)


@pytest.mark.parametrize(("kind", "steps"), [(swar.TDSWAR, 3_000), (swar.DynSWAR, 1_500)])
def test_the_true_dimension_is_found_and_learned(kind, steps):
    env, fresh = (swar.RedundantActions(Aim(), 30, shuffle_seed=1) for _ in range(2))
    recipe = swar.TDRecipe(updates=1_000) if kind is swar.TDSWAR else None
    agent = small(kind, env, recipe=recipe, discount=0.5, warmup=600).learn(steps)
    masks = agent.action_mask(STATES)
    assert mean_miss(agent, fresh) < 0.04
    assert masks[:, env.true_dimensions].all()
    assert masks.sum(1).mean() < 1.5


@pytest.mark.parametrize(("protect", "buffer_size"), [(True, 10_000), (True, 800), (False, 10_000)])
def test_td_swar_protects_a_dimension_that_gains_less_than_it_costs(protect, buffer_size):
    env = swar.RedundantActions(Aim(), 5, shuffle_seed=1)
    recipe = swar.TDRecipe(curriculum=swar.Curriculum((0, 100), (0.5, 0.05)), updates=200, protect=protect)
    agent = small(swar.TDSWAR, env, recipe=recipe, warmup=1_000, buffer_size=buffer_size).learn(1_500)
    used = agent.action_mask([[0.2], [0.5], [0.8]])
    assert [np.flatnonzero(mask).tolist() for mask in used] == 3 * [env.true_dimensions.tolist() if protect else []]


def test_td_swar_learns_with_the_papers_twin_baselines():
    env, fresh = (swar.RedundantActions(Aim(), 3) for _ in range(2))
    recipe = swar.TDRecipe(
        curriculum=swar.Curriculum((0, 0.1), (0.5, 0)), updates=800, draws=1, relative=False, protect=False
    )
    agent = small(swar.TDSWAR, env, recipe=recipe, discount=0.5).learn(2_000)
    assert mean_miss(agent, fresh) < 0.04
    assert agent.action_mask(STATES).mean(0).round().tolist() == [1, 0, 0, 0]


def test_dyn_swar_drops_a_dimension_and_rests_it_mid_range():
    lopsided = gym.spaces.Box(np.float32([-1, 2]), np.float32([1, 10]))
    env = gym.wrappers.TransformAction(Aim(), lambda action: action[:1], lopsided)
    agent = small(swar.DynSWAR, env, warmup=600).learn(610)
    assert agent.pruner.get_support().tolist() == [True, False]
    assert agent._trainer.replay.everything().actions.shape == (610, 1)
    assert agent._trainer.learner.policy(torch.zeros(1, 1)).shape == (1, 1)
    assert (agent.predict(STATES, deterministic=False)[0][:, 1] == 6).all()


def test_dyn_swar_masks_state_by_state():
    agent = small(swar.DynSWAR, Gearbox(), recipe="fast", warmup=4_000).learn(4_050)
    states = swar.random_transitions(Gearbox(), 1_000, seed=5).observations
    masks = agent.action_mask(states)
    assert (masks == Gearbox.truth(states)).mean() > 0.97
    assert (agent.predict(states)[0][~masks] == 0).all()


@pytest.mark.parametrize("warmup", [0, 300])
def test_dyn_swar_keeps_everything_if_it_finds_nothing(warmup):
    with pytest.warns(UserWarning, match="all 3 are kept"):
        agent = small(swar.DynSWAR, swar.RedundantActions(Counter(5), 2), warmup=warmup).learn(warmup + 5)
    assert agent.action_mask(np.zeros(1)).all()


def test_bf16_learns():
    rounded, exact = (small(swar.TD3, Aim(), discount=0.5, bf16=bf16).learn(900) for bf16 in (True, False))
    assert mean_miss(rounded, Aim()) < 0.04
    assert rounded.q_values([0.5]) != exact.q_values([0.5])


def test_a_vector_environment_trains():
    agent = small(swar.TD3, gym.vector.SyncVectorEnv([Aim] * 4), discount=0.5).learn(1_200)
    assert mean_miss(agent, Aim()) < 0.04


def test_dict_observations_train_and_suit_evaluate_policy():
    def make():
        space = gym.spaces.Dict(aim=gym.spaces.Box(0, 1, (1,), np.float64), flipped=gym.spaces.Discrete(2, start=3))
        rng = np.random.default_rng(0)

        def observe(aim):
            flipped = rng.integers(2)
            return {"flipped": 3 + flipped, "aim": np.float64(1 - aim if flipped else aim).reshape(1)}

        return gym.wrappers.TransformObservation(Aim(), observe, space)

    agent = small(swar.TD3, make(), discount=0.5).learn(2_000)
    assert mean_miss(agent, make()) < 0.05
    assert evaluate_policy(agent, Monitor(gym.wrappers.FilterObservation(make(), ["aim", "flipped"])))[0] > -0.5


def test_global_random_states_are_left_alone():
    before = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002
    for kind in (swar.TDSWAR, swar.DynSWAR):
        small(kind, Aim(), warmup=600).learn(605).predict(STATES, deterministic=False)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert (np.random.get_state()[1] == before[1]).all()  # noqa: NPY002


def test_dyn_swar_is_the_oracle_once_it_has_the_true_dimensions():
    pruned = small(swar.DynSWAR, swar.RedundantActions(Aim(), 8), warmup=600).learn(600)
    oracle = small(swar.TD3, Aim(), warmup=600)
    warmup = pruned._trainer.replay
    oracle._trainer.replay.restore(warmup.filled, warmup.gaps, 600)  # their random steps differ by chance alone
    for _ in range(20):
        pruned._trainer.update()
        oracle._trainer.update()
    np.testing.assert_array_equal(pruned.q_values(STATES), oracle.q_values(STATES))
