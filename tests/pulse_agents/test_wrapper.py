import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import pulse
from tests.pulse.logs import numbers_of
from tests.pulse_agents.worlds import Cue, Sign

MAZE = "pulse/DelayedMaze2x2-v0"


@pytest.fixture(scope="module")
def model():
    return pulse.CRF("reward", 2, given=["action", "observation"]).fit(pulse.collect(gym.make(MAZE), 3_000))


def test_the_satisfied_part_shows_before_the_reward_is_due(model):
    env = pulse.TEFObservation(gym.make(MAZE), model)
    assert env.parts == [(pulse.Condition("observation", 1, 0),), (pulse.Condition("observation", 0, 0),)]
    seen = [env.reset()[0], env.step(3)[0], env.step(1)[0], env.step(0)[0], env.step(2)[0], env.reset()[0]]
    assert [observation[4:].tolist() for observation in seen] == [[0, 1], [1, 0], [0, 0], [0, 0], [0, 1], [0, 1]]


@pytest.mark.filterwarnings("ignore:.*is different from the unwrapped version")
def test_the_checker_passes(model):
    check_env(pulse.TEFObservation(gym.make(MAZE), model))


@pytest.mark.parametrize("kind", [pulse.CRFAgent, pulse.LinearQAgent])
def test_parts_match_the_history_across_episodes(kind):
    inner = gym.wrappers.TimeLimit(gym.make("pulse/CheeseMaze-v0"), 6)
    history = pulse.collect(inner, 800)
    env = pulse.TEFObservation(inner, kind(3, 0.5, l1=2e-3).fit(history))
    shown = np.column_stack([numbers for name, numbers in numbers_of(pulse.collect(env, 800)).items() if "." in name])
    expected = pulse.Basis(history, 3, given=list(history.kinds)).evaluate(env.parts).toarray()
    assert len(env.parts) > 10
    np.testing.assert_array_equal(shown[:, 6:], expected)


def test_a_windows_event_is_remembered_for_as_long_as_it_can_count():
    seen = np.random.default_rng(0).random(5_000) < 0.05
    due = np.convolve(seen, [0, 0, 1, 1, 1])[:5_000] > 0
    model = pulse.CRF("reward", 6, windows=True).fit(pulse.History({"observation": seen * 1, "reward": due * 1}))
    parts = pulse.TEFObservation(Cue(), model).parts
    assert parts == [(pulse.Condition("observation", lag, 1),) for lag in (3, 2, 1, 0)]


def test_a_model_of_other_channels_is_named():
    log = pulse.History(pulse.datasets.planted_log(5_000, channels=2, horizon=2, rules=1).columns())
    with pytest.raises(ValueError, match="The rules use the channel 'c"):
        pulse.TEFObservation(gym.make(MAZE), pulse.CRF("y", 2).fit(log)).reset()


@pytest.mark.parametrize(
    "make_model",
    [
        lambda: pulse.CRFAgent(1, 0, conditions="rich"),
        lambda: pulse.CRF("reward", 1, given="action", conditions="rich", lookahead=2),
    ],
    ids=["agent", "CRF"],
)
def test_a_rich_model_keeps_a_sign_for_the_whole_episode(make_model):
    env = pulse.TEFObservation(Sign(), make_model().fit(pulse.collect(Sign(), 8_000)))
    at_junction = {0: set(), 1: set()}
    for seed in range(30):
        observation, _ = env.reset(seed=seed)
        while not observation[3]:
            observation, *_ = env.step(0)
        at_junction[env.unwrapped.sign].add(tuple(observation))
    assert at_junction[0].isdisjoint(at_junction[1])


def test_it_warns_if_there_is_nothing_to_remember():
    model = pulse.CRF("reward", 1, given="action").fit(pulse.collect(Cue(delay=3), 500))
    with pytest.warns(UserWarning, match="nothing to remember"):
        assert pulse.TEFObservation(Cue(), model).parts == []


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_environment_equals_one_of_wrapped_copies(model, mode):
    def one():
        return gym.make(MAZE, max_episode_steps=5)

    outside = pulse.TEFObservation(SyncVectorEnv([one] * 3, autoreset_mode=mode), model)
    inside = SyncVectorEnv([lambda: pulse.TEFObservation(one(), model)] * 3, autoreset_mode=mode)
    assert outside.observation_space == inside.observation_space
    np.testing.assert_array_equal(outside.reset(seed=0)[0], inside.reset(seed=0)[0])
    for actions in np.random.default_rng(0).integers(4, size=(40, 3)):
        ours, *_, truncated, our_info = outside.step(actions)
        theirs, *_, their_info = inside.step(actions)
        np.testing.assert_array_equal(ours, theirs)
        np.testing.assert_equal(list(our_info.get("final_obs", [])), list(their_info.get("final_obs", [])))
        if mode is AutoresetMode.DISABLED and truncated.any():
            ours, theirs = (env.reset(options={"reset_mask": truncated})[0] for env in (outside, inside))
            np.testing.assert_array_equal(ours, theirs)


def test_observation_names_all_the_channels_of_a_vector():
    env = Cue(gym.spaces.MultiDiscrete([3, 2]), lambda cue, rng: np.array([rng.integers(3), cue]))
    history = pulse.collect(env, 1_000)
    channels = ["observation.0", "observation.1"]
    short = pulse.CRF("reward", 2, given=["action", "observation"], lookahead=2).fit(history)
    assert short.features_ == pulse.CRF("reward", 2, given=["action", *channels], lookahead=2).fit(history).features_
    assert (pulse.Condition("observation.1", 0, 1),) in pulse.TEFObservation(env, short).parts
    assert pulse.CRF("observation", 1).fit(history).predict_proba(history).shape == (1_001, 6)
    assert not pulse.CRF("reward", 2, given="action", exclude="observation", lookahead=2).fit(history).features_
