"""Small worlds with noisy moves and sensors. Several follow classic problems in outline; the numbers are our own."""

from collections.abc import Iterable

from bench.pulse.pomdp import Moves, Senses, State, World

HEADINGS = [(-1, 0), (0, 1), (1, 0), (0, -1)]  # up, right, down, left
Cell = tuple[int, int]  # row, column


def blurred(truth: int, n_values: int, error: float) -> Senses:
    """A sensor that now and then gives any other of its values."""
    return [(1 - error if value == truth else error / (n_values - 1), value) for value in range(n_values)]


class Tiger(World):
    """Kaelbling, Littman and Cassandra's problem. Actions 0 and 1 open a door, and 2 listens."""

    n_actions = 3
    n_observations = 2

    def starts(self) -> list[State]:
        return [0, 1]

    def moves(self, tiger: State, action: int) -> Moves:
        if action == 2:
            return [(1, tiger, -1)]
        return [(0.5, side, -100 if action == tiger else 10) for side in (0, 1)]

    def senses(self, tiger: State, action: int | None) -> Senses:
        return blurred(tiger, 2, 0.15 if action == 2 else 0.5)


class Grid(World):
    """A move slips to either side with the chance `slip`. A cell that pays sends the agent to any dot at random."""

    n_actions = 4
    rows: tuple[str, ...]
    pays = {"+": 1, "-": -1}  # noqa: RUF012
    slip = 0.1
    step_reward = 0.0

    def cells(self, marks: str) -> list[Cell]:
        return [(y, x) for y, row in enumerate(self.rows) for x, mark in enumerate(row) if mark in marks]

    def mark(self, cell: Cell) -> str:
        y, x = cell
        return self.rows[y][x] if 0 <= y < len(self.rows) and 0 <= x < len(self.rows[y]) else "#"

    def neighbour(self, cell: Cell, heading: int) -> Cell:
        other = cell[0] + HEADINGS[heading % 4][0], cell[1] + HEADINGS[heading % 4][1]
        return cell if self.mark(other) == "#" else other

    def slips(self, cell: Cell, action: int) -> list[tuple[float, Cell]]:
        turns = [(1 - 2 * self.slip, 0), (self.slip, 1), (self.slip, -1)]
        return [(chance, self.neighbour(cell, action + turn)) for chance, turn in turns]

    def walls(self, cell: Cell, headings: Iterable[int]) -> int:
        return sum((self.neighbour(cell, heading) == cell) << bit for bit, heading in enumerate(headings))

    def starts(self) -> list[State]:
        return self.cells(".")

    def moves(self, cell: State, action: int) -> Moves:
        for chance, reached in self.slips(cell, action):
            if self.mark(reached) in self.pays:
                starts = self.starts()
                yield from ((chance / len(starts), start, self.pays[self.mark(reached)]) for start in starts)
            else:
                yield chance, reached, self.step_reward


class SlipperyGrid(Grid):
    """After Russell and Norvig. The agent sees only whether there is a wall to its left and to its right."""

    rows = ("...+", ".#.-", "....")
    n_observations = 4
    step_reward = -0.04

    def senses(self, cell: State, action: int | None) -> Senses:
        return [(1, self.walls(cell, [1, 3]))]


class DarkRoom(Grid):
    """Sixteen cells, and a sensor that says only whether a wall is near. It errs one time in ten."""

    rows = ("....", "....", "....", "...+")
    n_observations = 2
    slip = 0.05

    def senses(self, cell: State, action: int | None) -> Senses:
        return blurred(self.walls(cell, range(4)) > 0, 2, 0.1)


class NoisyCheese(Grid):
    """McCallum's maze, with a wall sensor that errs one time in ten."""

    rows = (".....", ".#.#.", ".#+#.")
    n_observations = 6
    slip = 0.05

    def senses(self, cell: State, action: int | None) -> Senses:
        kinds = [0b1001, 0b0101, 0b0001, 0b0011, 0b1010, 0b1110]
        return blurred(kinds.index(self.walls(cell, range(4))), 6, 0.1)


class Signpost(Grid):
    """One end of the corridor pays 1 and the other -1. The sign that says which, ?, lies the other way from the start.

    The agent sees its cell, or else the sign, which errs one time in twenty.
    """

    rows = ("L...R", "##.##", "##S##", "##?##")
    slip = 0.025

    @property
    def n_observations(self) -> int:
        return len(self.cells(".S")) + 2

    def starts(self) -> list[State]:
        return [(cell, good) for cell in self.cells("S") for good in "LR"]

    def moves(self, state: State, action: int) -> Moves:
        cell, good = state
        for chance, reached in self.slips(cell, action):
            if self.mark(reached) in "LR":
                yield from ((chance / 2, start, 1 if self.mark(reached) == good else -1) for start in self.starts())
            else:
                yield chance, (reached, good), 0

    def senses(self, state: State, action: int | None) -> Senses:
        cell, good = state
        return blurred(good == "R", 2, 0.05) if self.mark(cell) == "?" else [(1, 2 + self.cells(".S").index(cell))]


class Network(World):
    """After Littman. More load pays more, until the network crashes. The actions raise, hold, lower and reboot."""

    n_actions = 4
    n_observations = 2
    crashed = 6

    def starts(self) -> list[State]:
        return list(range(self.crashed))

    def moves(self, load: State, action: int) -> Moves:
        if action == 3:
            return [(1, 0, -40)]
        if load == self.crashed:
            return [(1, load, -20)]
        changes = [{0: 0.3, 1: 0.4, 2: 0.2, -1: 0.1}, {-1: 0.3, 0: 0.45, 1: 0.25}, {-2: 0.3, -1: 0.4, 0: 0.3}][action]
        return [(chance, min(max(load + by, 0), self.crashed), 20 * load - 20) for by, chance in changes.items()]

    def senses(self, load: State, action: int | None) -> Senses:
        down = [0, 0, 0, 0.1, 0.3, 0.5, 1][load]
        return [(1 - down, 0), (down, 1)]


class PaintShop(World):
    """After Draper, Hanks and Weld. Half the parts are flawed. The actions paint, inspect, ship and reject."""

    n_actions = 4
    n_observations = 2

    def starts(self) -> list[State]:
        return [(False, False), (True, False)]

    def moves(self, state: State, action: int) -> Moves:
        is_flawed, is_painted = state
        if action < 2:
            return [(0.9, (is_flawed, is_painted or action == 0), 0), (0.1, state, 0)]
        is_right = is_painted and not is_flawed if action == 2 else is_flawed and not is_painted
        reward = 1 if is_right else 0 if action == 3 and is_flawed else -1
        return [(0.5, start, reward) for start in self.starts()]

    def senses(self, state: State, action: int | None) -> Senses:
        is_flawed, is_painted = state
        return blurred(is_flawed and not is_painted, 2, 0.25) if action == 1 else [(1, 0)]


class Ferry(World):
    """It loads at one end of five cells, and is paid at the other. It cannot see its load, and moves may fail."""

    n_actions = 2
    n_observations = 3

    def starts(self) -> list[State]:
        return [(0, True)]

    def moves(self, state: State, action: int) -> Moves:
        cell, is_loaded = state
        reached = min(max(cell + 2 * action - 1, 0), 4)
        delivers = is_loaded and reached == 4
        return [(0.9, (reached, reached == 0 or (is_loaded and not delivers)), delivers), (0.1, state, 0)]

    def senses(self, state: State, action: int | None) -> Senses:
        return blurred({0: 0, 4: 2}.get(state[0], 1), 3, 0.1)


class Lathe(World):
    """It wears unseen, and then spoils more parts. The actions turn a part, inspect the tool and replace it."""

    n_actions = 3
    n_observations = 3

    def starts(self) -> list[State]:
        return [0]

    def moves(self, wear: State, action: int) -> Moves:
        if action:
            return [(1, wear, -0.3)] if action == 1 else [(1, 0, -2)]
        spoils = [0.1, 0.4, 0.8][wear]
        wears = [(0.9, wear), (0.1, min(wear + 1, 2))]
        parts = [(1 - spoils, 1), (spoils, -1)]
        return [(chance * share, reached, pay) for chance, reached in wears for share, pay in parts]

    def senses(self, wear: State, action: int | None) -> Senses:
        return blurred(wear, 3, 0.2) if action == 1 else [(1, 0)]


class Rover(Grid):
    """It drives ahead or turns, and one time in ten does neither. It dimly senses walls ahead and to its left."""

    rows = ("...", "#.#", "#+#")
    n_actions = 3
    n_observations = 4

    def starts(self) -> list[State]:
        return [(cell, heading) for cell in self.cells(".") for heading in range(4)]

    def moves(self, state: State, action: int) -> Moves:
        cell, heading = state
        yield 0.1, state, 0
        reached = cell if action else self.neighbour(cell, heading)
        if self.mark(reached) == "+":
            yield from ((0.9 / len(self.starts()), start, 1) for start in self.starts())
        else:
            yield 0.9, (reached, (heading + [0, 1, -1][action]) % 4), 0

    def senses(self, state: State, action: int | None) -> Senses:
        cell, heading = state
        return blurred(self.walls(cell, [heading, heading - 1]), 4, 0.1)


class Shuttle(World):
    """After Chrisman. It is paid for backing into the station that it did not come from, and fined for ramming one.

    Places 0 and 4 are the docks, and 0 is the one that it came from. The actions turn, go forward and back up.
    """

    n_actions = 3
    n_observations = 4

    def starts(self) -> list[State]:
        return [(0, 1)]

    def moves(self, state: State, action: int) -> Moves:
        place, facing = state
        if action == 0:
            return [(1, state if place == 0 else (place, -facing), 0)]
        if action == 1:
            return [(1, state, -3) if place + facing in (0, 4) else (1, (place + facing, facing), 0)]
        behind = max(place - facing, 0)
        return [(0.7, (0, 1), 10) if behind == 4 else (0.7, (behind, facing), 0), (0.3, state, 0)]

    def senses(self, state: State, action: int | None) -> Senses:
        place, facing = state
        if place == 0:
            return [(1, 0)]
        station = 2 if facing > 0 else 3
        distance = 4 - place if facing > 0 else place
        seen = {1: 1, 2: 0.7, 3: 0}[distance]
        return [(seen, station), (1 - seen, 1)]


TUNING_WORLDS = [Tiger, SlipperyGrid, DarkRoom, NoisyCheese, Signpost, Network, PaintShop, Ferry]
HELD_OUT_WORLDS = [Lathe, Rover, Shuttle]  # no default was chosen on these
