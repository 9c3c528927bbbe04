"""What the mazes share: moves on a grid, and its picture."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

MOVES = [(0, -1), (0, 1), (-1, 0), (1, 0), (0, 0)]  # up, down, left, right, stay
_COLOURS = {" ": (250, 250, 246), "#": (60, 60, 70), "D": (200, 85, 61), "A": (31, 95, 168), "*": (236, 184, 50)}
_WALL_PIXELS = 6
_CELL_PIXELS = 42


class GridMaze(gym.Env[int, int]):
    """Cell x + width * y, with y pointing down. Its rules are two pure methods, so that it can be solved exactly."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # type: ignore[misc]
    state: Any

    def __init__(self, width: int, height: int, n_actions: int, n_observations: int, render_mode: str | None) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode must be None, 'ansi' or 'rgb_array', not {render_mode!r}.")
        self.width = width
        self.height = height
        self.render_mode = render_mode
        self.n_actions = n_actions
        self.action_space = gym.spaces.Discrete(n_actions)  # type: ignore[assignment]
        self.observation_space = gym.spaces.Discrete(n_observations)  # type: ignore[assignment]

    @abstractmethod
    def starts(self) -> list[Any]:
        """The equally likely first states."""

    @abstractmethod
    def outcomes(self, state: Any, action: int) -> tuple[list[Any], float]:
        """The equally likely next states, and the reward."""

    @abstractmethod
    def observe(self, state: Any) -> int: ...

    @abstractmethod
    def _cell_mark(self, cell: int) -> str: ...

    @abstractmethod
    def _border_mark(self, cell: int, other: int) -> str: ...

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        return self._enter(self.starts()), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if action not in range(self.n_actions):
            raise ValueError(f"The action must be a whole number from 0 to {self.n_actions - 1}, not {action!r}.")
        states, reward = self.outcomes(self.state, int(action))
        return self._enter(states), reward, False, False, {}

    def render(self) -> Any:
        """A is the agent, # a wall, D a closed door, and * a cell that pays."""
        marks = np.full((2 * self.height + 1, 2 * self.width + 1), "#")
        for cell in range(self.width * self.height):
            y, x = divmod(cell, self.width)
            marks[2 * y + 1, 2 * x + 1] = self._cell_mark(cell)
            for action, (dx, dy) in enumerate(MOVES[:4]):
                if (other := self._neighbour(cell, action)) != cell:
                    marks[2 * y + 1 + dy, 2 * x + 1 + dx] = self._border_mark(cell, other)
        if self.render_mode == "rgb_array":
            picture = np.array([[_COLOURS[mark] for mark in row] for row in marks], np.uint8)
            for axis in (0, 1):
                picture = picture.repeat(np.resize([_WALL_PIXELS, _CELL_PIXELS], marks.shape[axis]), axis)
            return picture
        return "".join("".join(row) + "\n" for row in marks) if self.render_mode == "ansi" else None

    def _enter(self, states: list[Hashable]) -> int:
        self.state = states[self.np_random.integers(len(states)) if len(states) > 1 else 0]
        return self.observe(self.state)

    def _neighbour(self, cell: int, action: int) -> int:
        """The cell itself at the grid's edge."""
        x = cell % self.width + MOVES[action][0]
        y = cell // self.width + MOVES[action][1]
        return x + self.width * y if 0 <= x < self.width and 0 <= y < self.height else cell
