"""The best reward per step that any policy can reach in a maze."""

from collections import defaultdict
from fractions import Fraction
from typing import Any

from scipy import sparse

from pulse._envs.grid import GridMaze

Belief = frozenset[tuple[Any, Fraction]]  # states with their probabilities


def best_reward_per_step(maze: GridMaze) -> float:
    """A linear program over the beliefs that an agent can hold. They are exact fractions, and these mazes have few."""
    from scipy.optimize import linprog  # at the top, it would slow every command's start

    starts = maze.starts()
    beliefs = list(_by_observation(maze, dict.fromkeys(starts, Fraction(1, len(starts)))))
    numbers = {belief: n for n, belief in enumerate(beliefs)}
    rewards: list[float] = []
    flows = []  # as (amount, row, column), with a row for each belief, and a column for each belief and action
    for belief in beliefs:  # which grows
        for action in range(maze.n_actions):
            reached = defaultdict[Any, Fraction](Fraction)
            paid = 0.0
            for state, chance in belief:
                states, reward = maze.outcomes(state, action)
                paid += reward * chance
                for following in states:
                    reached[following, reward] += chance / len(states)
            flows.append((-1.0, numbers[belief], len(rewards)))
            for seen in dict.fromkeys(reward for _, reward in reached):  # a reward is evidence too
                with_reward = {state: chance for (state, reward), chance in reached.items() if reward == seen}
                for after, chance in _by_observation(maze, with_reward).items():
                    if after not in numbers:
                        numbers[after] = len(beliefs)
                        beliefs.append(after)
                    flows.append((float(chance), numbers[after], len(rewards)))
            rewards.append(paid)
    # The unknowns are the long-run shares of each belief and action: as much flows in as out, and they add up to 1.
    flows += [(1.0, len(beliefs), column) for column in range(len(rewards))]
    amounts, rows, columns = zip(*flows, strict=True)
    balance = sparse.coo_array((amounts, (rows, columns)))
    return -linprog([-r for r in rewards], A_eq=balance, b_eq=[0] * len(beliefs) + [1]).fun


def _by_observation(maze: GridMaze, chances: dict[Any, Fraction]) -> dict[Belief, Fraction]:
    """The belief that each observation would leave, with that observation's chance."""
    parts = defaultdict[int, dict[Any, Fraction]](dict)
    for state, chance in chances.items():
        parts[maze.observe(state)][state] = chance
    totals = [sum(part.values(), Fraction()) for part in parts.values()]
    return {
        frozenset((state, chance / total) for state, chance in part.items()): total
        for part, total in zip(parts.values(), totals, strict=True)
    }
