"""Small worlds with noisy moves and sensors. Several follow classic problems in outline; the numbers are our own."""

from bench.pulse.pomdp import World

HEADINGS = [(-1, 0), (0, 1), (1, 0), (0, -1)]  # up, right, down, left


def blurred(truth, n_values, error):
    """A sensor that now and then gives any other of its values."""
    return [(1 - error if value == truth else error / (n_values - 1), value) for value in range(n_values)]


class Tiger(World):
    """The rules of `shapes.Tiger`."""

    n_actions = 3
    n_observations = 2

    def starts(self):
        return [0, 1]

    def moves(self, tiger, action):
        if action == 2:
            return [(1, tiger, -1)]
        return [(0.5, side, -100 if action == tiger else 10) for side in (0, 1)]

    def senses(self, tiger, action):
        return blurred(tiger, 2, 0.15 if action == 2 else 0.5)


class Grid(World):
    """A move slips to either side with the chance `slip`. A cell that pays sends the agent to any dot at random."""

    n_actions = 4
    rows: tuple[str, ...]
    pays = {"+": 1, "-": -1}  # noqa: RUF012
    slip = 0.1
    step_reward = 0.0

    def cells(self, marks):
        return [(y, x) for y, row in enumerate(self.rows) for x, mark in enumerate(row) if mark in marks]

    def mark(self, cell):
        y, x = cell
        return self.rows[y][x] if 0 <= y < len(self.rows) and 0 <= x < len(self.rows[y]) else "#"

    def neighbour(self, cell, heading):
        other = cell[0] + HEADINGS[heading % 4][0], cell[1] + HEADINGS[heading % 4][1]
        return cell if self.mark(other) == "#" else other

    def slips(self, cell, action):
        turns = [(1 - 2 * self.slip, 0), (self.slip, 1), (self.slip, -1)]
        return [(chance, self.neighbour(cell, action + turn)) for chance, turn in turns]

    def walls(self, cell, headings):
        return sum((self.neighbour(cell, heading) == cell) << bit for bit, heading in enumerate(headings))

    def starts(self):
        return self.cells(".")

    def moves(self, cell, action):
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

    def senses(self, cell, action):
        return [(1, self.walls(cell, [1, 3]))]


class DarkRoom(Grid):
    """Sixteen cells, and a sensor that says only whether a wall is near. It errs one time in ten."""

    rows = ("....", "....", "....", "...+")
    n_observations = 2
    slip = 0.05

    def senses(self, cell, action):
        return blurred(self.walls(cell, range(4)) > 0, 2, 0.1)


class NoisyCheese(Grid):
    """McCallum's maze, with a wall sensor that errs one time in ten."""

    rows = (".....", ".#.#.", ".#+#.")
    n_observations = 6
    slip = 0.05

    def senses(self, cell, action):
        kinds = [0b1001, 0b0101, 0b0001, 0b0011, 0b1010, 0b1110]
        return blurred(kinds.index(self.walls(cell, range(4))), 6, 0.1)


class Signpost(Grid):
    """One end of the corridor pays 1 and the other -1. The sign that says which, ?, lies the other way from the start.

    The agent sees its cell, or else the sign, which errs one time in twenty.
    """

    rows = ("L...R", "##.##", "##S##", "##?##")
    slip = 0.025

    @property
    def n_observations(self):
        return len(self.cells(".S")) + 2

    def starts(self):
        return [(cell, good) for cell in self.cells("S") for good in "LR"]

    def moves(self, state, action):
        cell, good = state
        for chance, reached in self.slips(cell, action):
            if self.mark(reached) in "LR":
                yield from ((chance / 2, start, 1 if self.mark(reached) == good else -1) for start in self.starts())
            else:
                yield chance, (reached, good), 0

    def senses(self, state, action):
        cell, good = state
        return blurred(good == "R", 2, 0.05) if self.mark(cell) == "?" else [(1, 2 + self.cells(".S").index(cell))]


class Network(World):
    """After Littman. More load pays more, until the network crashes. The actions raise, hold, lower and reboot."""

    n_actions = 4
    n_observations = 2
    crashed = 6

    def starts(self):
        return list(range(self.crashed))

    def moves(self, load, action):
        if action == 3:
            return [(1, 0, -40)]
        if load == self.crashed:
            return [(1, load, -20)]
        changes = [{0: 0.3, 1: 0.4, 2: 0.2, -1: 0.1}, {-1: 0.3, 0: 0.45, 1: 0.25}, {-2: 0.3, -1: 0.4, 0: 0.3}][action]
        return [(chance, min(max(load + by, 0), self.crashed), 20 * load - 20) for by, chance in changes.items()]

    def senses(self, load, action):
        down = [0, 0, 0, 0.1, 0.3, 0.5, 1][load]
        return [(1 - down, 0), (down, 1)]


class PaintShop(World):
    """After Draper, Hanks and Weld. Half the parts are flawed. The actions paint, inspect, ship and reject."""

    n_actions = 4
    n_observations = 2

    def starts(self):
        return [(False, False), (True, False)]

    def moves(self, state, action):
        is_flawed, is_painted = state
        if action < 2:
            return [(0.9, (is_flawed, is_painted or action == 0), 0), (0.1, state, 0)]
        is_right = is_painted and not is_flawed if action == 2 else is_flawed and not is_painted
        reward = 1 if is_right else 0 if action == 3 and is_flawed else -1
        return [(0.5, start, reward) for start in self.starts()]

    def senses(self, state, action):
        is_flawed, is_painted = state
        return blurred(is_flawed and not is_painted, 2, 0.25) if action == 1 else [(1, 0)]


class Ferry(World):
    """It loads at one end of five cells, and is paid at the other. It cannot see its load, and moves may fail."""

    n_actions = 2
    n_observations = 3

    def starts(self):
        return [(0, True)]

    def moves(self, state, action):
        cell, is_loaded = state
        reached = min(max(cell + 2 * action - 1, 0), 4)
        delivers = is_loaded and reached == 4
        return [(0.9, (reached, reached == 0 or (is_loaded and not delivers)), delivers), (0.1, state, 0)]

    def senses(self, state, action):
        return blurred({0: 0, 4: 2}.get(state[0], 1), 3, 0.1)


TUNING_WORLDS = [Tiger, SlipperyGrid, DarkRoom, NoisyCheese, Signpost, Network, PaintShop, Ferry]
