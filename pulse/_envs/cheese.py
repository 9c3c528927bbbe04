"""McCallum's Cheese Maze."""

from pulse._envs.grid import GridMaze

CELLS = [0, 1, 2, 3, 4, 5, 7, 9, 10, 14]  # where the agent can be
CHEESE = 12


class CheeseMaze(GridMaze):
    """A row of five cells, with corridors two cells deep under the first, third and fifth. It has no end.

    Actions 0 to 3 are up, down, left and right. The observation is which walls touch the cell, so cells look alike:

        0 1 2 1 3
        4   4   4
        5   *   5

    The cheese (*) pays 1, a bump -1, and any other move -0.1. At the start, and in the step that reaches the cheese,
    the agent lands on one of the other ten cells at random.
    """

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(5, 3, 4, 6, render_mode)
        walls = {cell: tuple(self._reached(cell, action) == cell for action in range(4)) for cell in CELLS}
        kinds = list(dict.fromkeys(walls.values()))
        self._observations = {cell: kinds.index(walls[cell]) for cell in CELLS}

    def starts(self) -> list[int]:
        return list(CELLS)

    def outcomes(self, state: int, action: int) -> tuple[list[int], float]:
        reached = self._reached(state, action)
        if reached == CHEESE:
            return self.starts(), 1.0
        return [reached], -1.0 if reached == state else -0.1

    def observe(self, state: int) -> int:
        return self._observations[state]

    def _reached(self, cell: int, action: int) -> int:
        other = self._neighbour(cell, action)
        return other if other in (*CELLS, CHEESE) else cell

    def _border_mark(self, cell: int, other: int) -> str:
        return " " if {cell, other} <= {*CELLS, CHEESE} else "#"

    def _cell_mark(self, cell: int) -> str:
        if cell == self.state:
            return "A"
        if cell == CHEESE:
            return "*"
        return " " if cell in CELLS else "#"
