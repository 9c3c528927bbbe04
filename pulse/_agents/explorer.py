"""Chooses the actions of `learn`: the agent's best ones, and in bursts those that its model knows least about."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from pulse._agents.knowledge import Knowledge
from pulse._agents.memory import Memory, position_of
from pulse._agents.policies import Policy
from pulse._data.alphabet import STARTS
from pulse._data.chunk import Chunk
from pulse._data.history import History, source_of
from pulse._data.source import whole_log
from pulse._envs.channels import ACTION, REWARD, TERMINATED, observed_values

NOVELTY_DISCOUNT = 0.9
MAX_NOVELTY = 1 / (1 - NOVELTY_DISCOUNT)  # of an action that was never tried
MAX_SWEEPS = 30
MAX_BACKUPS = 20_000  # of all sweeps. With that many contexts, something new is always near
N_EARLY_STEPS = 1_000  # all of which explore; their share of the history then falls
MIN_EXPLORING_SHARE = 0.4  # of the steps that explore, outside the greedy blocks
# Bursts have heavy-tailed lengths, so that some lead far from the policy's path (Dabney, Ostrovski and Barreto, 2021).
BURST_LENGTHS = np.arange(1, 51)
BURST_CHANCES = BURST_LENGTHS**-2.0 / np.sum(BURST_LENGTHS**-2.0)
# Some blocks of steps are all greedy. They show the model where its own policy leads, and so where it errs.
BLOCK_STEPS = 100
GREEDY_BLOCK_SHARE = 0.5
# A policy whose reward has never changed sees nothing to gain, so all the rest of its turn explores.
MAX_STEPS_WITH_ONE_REWARD = 200


def bonus(count: int) -> float:
    """The standard error of what so many tries have shown, in units of one try's."""
    return (1 + count) ** -0.5


class Novelty:
    """The discounted sum of the bonuses that each action can lead to (Strehl and Littman, 2008)."""

    def __init__(self, n_actions: int) -> None:
        self._n_actions = n_actions
        # By context and tried action, how often each context followed.
        self._followers: dict[Hashable, dict[int, Counter[Hashable]]] = defaultdict(lambda: defaultdict(Counter))
        self._values: dict[Hashable, float] = {}

    def note(self, context: Hashable, action: int, following: Hashable) -> None:
        self._followers[context][action][following] += 1

    def back_up(self, context: Hashable) -> None:
        if len(self._followers[context]) == self._n_actions:  # else it keeps the most novelty
            self._values[context] = max(self.action_values(context))

    def sweep(self) -> None:
        for _ in range(min(MAX_SWEEPS, MAX_BACKUPS // max(len(self._followers), 1))):
            for context in reversed(list(self._followers)):
                self.back_up(context)

    def action_values(self, context: Hashable) -> list[float]:
        values = [MAX_NOVELTY] * self._n_actions
        for action, followers in self._followers[context].items():
            tries = followers.total()
            ahead = sum(count * self._values.get(each, MAX_NOVELTY) for each, count in followers.items())
            values[action] = bonus(tries) + NOVELTY_DISCOUNT * ahead / tries
        return values


class Explorer:
    """It counts each action's tries in two ways.

    By the model's memory, which tells the situations apart as its rules do: few tries there mean an unsure prediction.
    And by the context, which is the last step alone: an observation, an action and the next observation. Contexts are
    few enough to plan a way to the rare ones.
    """

    def __init__(self, actions: range, rng: np.random.Generator) -> None:
        self.explores = True
        self.is_greedy = False  # whether its last action was the policy's
        self._actions = actions
        self._rng = rng
        self._policy: Policy | None = None
        self._steps_left_in_burst = 0
        self._n_steps = 0
        self._is_greedy_block = False

    def follow(self, policy: Policy, knowledge: Knowledge, history: History | None) -> None:
        """From now on. The history's last episode goes on, unless a reset comes."""
        self._labels = knowledge.alphabets[ACTION].labels
        if unknown := [label for label in self._labels if label not in self._actions]:
            raise ValueError(f"The agent has the action {unknown[0]!r}, which this environment lacks.")
        self._policy = policy
        self._alphabets = {name: each for name, each in knowledge.alphabets.items() if each != STARTS}
        self._observed_channels = [name for name in self._alphabets if name not in (ACTION, REWARD, TERMINATED)]
        self._early_share = min(N_EARLY_STEPS / max(knowledge.n_steps, 1), 1)
        self._greedy_rewards: Counter[float] = Counter()
        self._novelty = Novelty(len(self._actions))
        self._tries: Counter[Hashable] = Counter()
        if history is not None:
            self._replay(policy.memory, whole_log(source_of(history)))
            self._novelty.sweep()

    def reset(self, observation: Any) -> None:
        if self._policy:
            self._begin(self._positions_of(observation), self._policy.memory.start(observation))

    def observe(self, action: Any, observation: Any, reward: float) -> None:
        if self._policy:
            context = self._context
            state = self._policy.memory.step(self._state, action, observation, reward)
            self._note(action, self._positions_of(observation), state)
            self._novelty.back_up(context)
            if self.is_greedy:
                self._greedy_rewards[reward] += 1

    def act(self) -> int:
        if not self._policy:
            return self._actions[self._rng.integers(len(self._actions))]
        self.is_greedy = not (self.explores and (self._reward_never_changed() or self._advance_burst()))
        return self._labels[self._policy.choose(self._state)] if self.is_greedy else self._least_known()

    def _replay(self, memory: Memory, log: Chunk) -> None:
        names = [name for name in self._alphabets if name in log.columns]
        rows = np.column_stack([self._alphabets[name].positions(log.columns[name]) for name in names]).tolist()
        actions = log.columns[ACTION].numbers().copy()
        actions[log.timeline.episode_starts] = np.nan
        for row, action in zip(rows, actions.tolist(), strict=True):
            positions = dict(zip(names, row, strict=True))
            observed = tuple(map(positions.get, self._observed_channels))
            if math.isnan(action) or int(action) not in self._actions:
                self._begin(observed, memory.start_at(positions))
            else:
                self._note(int(action), observed, memory.advance(self._state, positions))

    def _reward_never_changed(self) -> bool:
        rewards = self._greedy_rewards
        return len(rewards) == 1 and rewards.total() >= MAX_STEPS_WITH_ONE_REWARD

    def _advance_burst(self) -> bool:
        """Counts a step, perhaps begins a burst of exploration, and says whether the step is in one."""
        rng = self._rng
        self._n_steps += 1
        if self._n_steps % BLOCK_STEPS == 0:
            self._is_greedy_block = rng.random() < GREEDY_BLOCK_SHARE * (1 - self._early_share)
        if not self._steps_left_in_burst and not self._is_greedy_block:
            share = max(MIN_EXPLORING_SHARE, self._early_share)
            mean_length = BURST_CHANCES @ BURST_LENGTHS
            if rng.random() < share / (share + (1 - share) * mean_length):  # so that bursts fill that share of steps
                self._steps_left_in_burst = int(rng.choice(BURST_LENGTHS, p=BURST_CHANCES))
        is_in_burst = self._steps_left_in_burst > 0
        self._steps_left_in_burst -= is_in_burst
        return is_in_burst

    def _least_known(self) -> int:
        bonuses = [bonus(self._tries[self._state, self._observed, action]) for action in self._actions]
        values = np.add(self._novelty.action_values(self._context), bonuses)
        tie_breaks = 1e-9 * self._rng.random(len(values))
        return self._actions[np.argmax(values + tie_breaks)]

    def _begin(self, observed: Hashable, state: int) -> None:
        self._observed = observed
        self._context: Hashable = (observed,)
        self._state = state

    def _note(self, action: int, observed: Hashable, state: int) -> None:
        following = (self._observed, action, observed)
        self._novelty.note(self._context, self._actions.index(action), following)
        self._tries[self._state, self._observed, action] += 1
        self._observed = observed
        self._context = following
        self._state = state

    def _positions_of(self, observation: Any) -> Hashable:
        values: dict[Any, Any] = observed_values(observation)
        return tuple(position_of(values.get(name), self._alphabets[name]) for name in self._observed_channels)
