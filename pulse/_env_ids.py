"""The ids by which Gymnasium knows the paper's mazes."""

from swar._io.import_hook import after_import

_MAZE_4X4 = {
    "width": 4,
    "height": 4,
    "start": 5,
    "walls": [(4, 5), (5, 9), (2, 6), (3, 7), (9, 10), (10, 14)],
    "doors": [(12, 13, 13, 1), (11, 15, 15, 3), (1, 5, 5, 1)],
    "rewards": [
        *[(0, 8, 2), (8, 13, 2), (12, 14, 2), (13, 15, 2), (11, 6, 2), (10, 5, 2), (5, 2, 2), (1, 3, 2), (2, 0, 2)],
        (9, 12, 3),
    ],
}


def register_with_gymnasium() -> None:
    after_import("gymnasium", _register)


def _register() -> None:
    import gymnasium

    gymnasium.register(
        "pulse/DelayedMaze2x2-v0",
        "pulse._envs.delayed:DelayedMaze",
        kwargs={"width": 2, "height": 2, "start": 0, "rewards": [(0, 3, 2)]},
    )
    gymnasium.register("pulse/DelayedMaze4x4-v0", "pulse._envs.delayed:DelayedMaze", kwargs=_MAZE_4X4)
    gymnasium.register("pulse/CheeseMaze-v0", "pulse._envs.cheese:CheeseMaze")
