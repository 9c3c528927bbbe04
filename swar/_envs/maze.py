"""The SWAR paper's navigation task."""

from typing import Any

import gymnasium as gym
import numpy as np

_SIDE = 16
_GOALS = ((8, 0), (0, 8), (16, 8), (8, 16))
_PIXELS_PER_UNIT = 16


class FourRewardMaze(gym.Env[np.ndarray, np.ndarray]):
    """The SWAR paper's maze, `swar/FourRewardMaze-v0`: reach the middle of any wall, and stay there.

    - The observation is the position, in [0, 16]².
    - The action is a step in [−1, 1]². It is clipped and added to the position, which is then clipped too.
    - The reward is 10 on each step whose rounded position is (8, 0), (0, 8), (16, 8) or (8, 16), and −0.1 elsewhere.
    - An episode never terminates. `gymnasium.make` truncates it after 32 steps.

    Parameters
    ----------
    random_start
        Start at a uniformly random position. Otherwise, start at the centre.
    render_mode
        "rgb_array", or None for no pictures.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012 (Gymnasium declares it so)

    def __init__(self, random_start: bool = True, render_mode: str | None = None) -> None:
        self.observation_space = gym.spaces.Box(0, _SIDE, (2,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.render_mode = render_mode
        self._random_start = random_start
        self._position = np.full(2, _SIDE / 2, np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._position[:] = self.np_random.uniform(0, _SIDE, 2) if self._random_start else _SIDE / 2
        return self._position.copy(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        self._position[:] = np.clip(self._position + np.clip(action, -1, 1), 0, _SIDE)
        reward = 10.0 if tuple(self._position.round().tolist()) in _GOALS else -0.1
        return self._position.copy(), reward, False, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        y, x = np.mgrid[_SIDE + 0.5 : -0.5 : -1 / _PIXELS_PER_UNIT, -0.5 : _SIDE + 0.5 : 1 / _PIXELS_PER_UNIT]
        picture = np.full((*x.shape, 3), 240, np.uint8)
        for goal_x, goal_y in _GOALS:
            picture[np.maximum(abs(x - goal_x), abs(y - goal_y)) < 0.5] = (230, 170, 30)
        picture[np.hypot(x - self._position[0], y - self._position[1]) < 0.3] = (31, 95, 168)
        return picture
