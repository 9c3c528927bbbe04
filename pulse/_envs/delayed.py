"""Mazes with delayed rewards and doors."""

from collections.abc import Sequence
from typing import NamedTuple

from pulse._envs.grid import GridMaze

DOOR_OPEN_FOR = 2  # actions


class State(NamedTuple):
    trail: tuple[int, ...]  # the present cell, then the earlier ones
    door_timers: tuple[int, ...]


class DelayedMaze(GridMaze):
    """A grid without noise or end, in which rewards and doors depend on what happened some steps ago.

    Actions 0 to 4 are up, down, left, right and stay. A blocked move stays put at no cost. The observation is the
    cell reached: x + width * y, with y pointing down.

    Args:
        walls: Pairs of neighbouring cells.
        doors: (cell, cell, switch cell, switch action). Taking that action in that cell opens the door, both ways,
            for the next two actions. The agent cannot see whether it is open.
        rewards: (from, to, delay). Pays 1 when the agent is in `to`, and was in `from` exactly `delay` steps earlier.
    """

    def __init__(
        self,
        width: int,
        height: int,
        start: int,
        rewards: Sequence[tuple[int, int, int]],
        walls: Sequence[tuple[int, int]] = (),
        doors: Sequence[tuple[int, int, int, int]] = (),
        render_mode: str | None = None,
    ) -> None:
        super().__init__(width, height, 5, width * height, render_mode)
        cells = [start, *(c for item in (*rewards, *walls) for c in item[:2]), *(c for door in doors for c in door[:3])]
        if not all(cell in range(width * height) for cell in cells) or any(delay < 1 for *_, delay in rewards):
            raise ValueError(f"Cells run from 0 to {width * height - 1}, and delays from 1 up.")
        self._start = start
        self._rewards = rewards
        self._longest_delay = max((delay for *_, delay in rewards), default=1)
        self._walls = {frozenset(wall) for wall in walls}
        self._doors = [frozenset(door[:2]) for door in doors]
        self._switches = [tuple(door[2:]) for door in doors]

    def starts(self) -> list[State]:
        return [State((self._start,), (0,) * len(self._doors))]

    def outcomes(self, state: State, action: int) -> tuple[list[State], float]:
        cell = state.trail[0]
        reached = self._neighbour(cell, action)
        trail = (reached if self._barrier(state, cell, reached) == " " else cell, *state.trail)
        reward = sum(to == trail[0] and trail[delay : delay + 1] == (origin,) for origin, to, delay in self._rewards)
        timers = tuple(
            DOOR_OPEN_FOR if switch == (cell, action) else max(timer - 1, 0)
            for switch, timer in zip(self._switches, state.door_timers, strict=True)
        )
        return [State(trail[: self._longest_delay], timers)], float(reward)

    def observe(self, state: State) -> int:
        return state.trail[0]

    def _barrier(self, state: State, cell: int, other: int) -> str:
        border = frozenset((cell, other))
        if border in self._doors:
            return " " if state.door_timers[self._doors.index(border)] else "D"
        return "#" if border in self._walls else " "

    def _border_mark(self, cell: int, other: int) -> str:
        return self._barrier(self.state, cell, other)

    def _cell_mark(self, cell: int) -> str:
        trail = self.state.trail
        due = any(to == cell and trail[delay - 1 : delay] == (origin,) for origin, to, delay in self._rewards)
        return "A" if cell == trail[0] else "*" if due else " "
