"""The numbering that the kernels know a log by."""

from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from pulse._conditions.predicate import Clause, Domain, parse
from pulse._conditions.template import Channels, Template
from pulse._data.alphabet import STARTS
from pulse._data.scalars import ScalarSource
from pulse._features import lag_spanning
from pulse._limits import MAX_BASIS


class Atoms:
    """An atom is one value of one channel. A scalar is a channel with one atom, which holds where it has a number.

    A slot is an atom in a template, and has the number template * len(atoms) + atom. The first templates are the
    grid's lags. Any others need shards that work `on_intervals`.
    """

    def __init__(
        self,
        domain: Domain,
        scalars: Sequence[ScalarSource] = (),
        attributes: Collection[Hashable] = (),
        on_intervals: bool = False,
    ) -> None:
        alphabets = domain.alphabets
        self.domain = domain
        self.alphabets = alphabets
        self.horizon = domain.horizon
        self.scalars = list(scalars)
        self.attributes = [name for name in alphabets if name in attributes]
        self.on_intervals = on_intervals
        self.templates = self._templates()
        self.pairs = [(name, label) for name, alphabet in alphabets.items() for label in alphabet.labels]
        self.first_scalar = len(self.pairs)
        self.pairs += [scalar.atom for scalar in scalars]
        n_lags = len(self.templates) - 1
        if len(self) * n_lags > MAX_BASIS:
            raise ValueError(
                f"{len(self):,} symbols at {n_lags:,} lags pass the limit of {MAX_BASIS:,} conditions. "
                "Shorten the horizon, or leave out columns with many symbols."
            )
        sizes: dict[Hashable, int] = {name: len(alphabet.labels) for name, alphabet in alphabets.items()}
        sizes |= {scalar.atom: 1 for scalar in scalars}
        bounds = pairwise(np.cumsum([0, *sizes.values()]).tolist())
        self.spans = {channel: range(*ends) for channel, ends in zip(sizes, bounds, strict=True)}
        self.channel_of_atom = np.repeat(np.arange(len(sizes)), list(sizes.values()))
        self.channel_names = [*alphabets, *(scalar.name for scalar in scalars)]
        self.n_slots = len(self) * len(self.templates)

    def __len__(self) -> int:
        return len(self.pairs)

    def slot(self, template: int, atom: int) -> int:
        return template * len(self) + atom

    def locate(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each slot's template and atom."""
        return np.divmod(slots, max(len(self), 1))

    def are_named(self, channels: Sequence[Hashable]) -> np.ndarray:
        """Per atom, whether its channel is among these."""
        return np.array([name in channels for name in self.channel_names], bool)[self.channel_of_atom]

    def basis(self, known_now: Sequence[Hashable], excluded: Sequence[Hashable] = ()) -> np.ndarray:
        """The slots that a rule may use: all that are tried, but lag 0 only on the channels that are `known_now`."""
        usable = np.array([self.are_tried[template.channels] for template in self.templates])
        usable[0] &= self.are_named(known_now)
        for atom, scalar in enumerate(self.scalars, start=self.first_scalar):
            if scalar.window:  # a function does its own looking back
                usable[:, atom] = np.arange(self.horizon + 1) == 0
        usable[:, self.are_named(excluded)] = False
        return np.flatnonzero(usable).astype(np.int32)

    @cached_property
    def timings(self) -> list[Clause]:
        """For each template, its clause without a channel or values."""
        lags = self.domain.grid.lags
        return [Clause(None, (), each) for each in lags] + list(map(_timing, self.templates[len(lags) :]))

    @cached_property
    def are_tried(self) -> dict[Channels, np.ndarray]:
        """For each of a template's choices of `channels`, and per atom, whether its channel is among them."""
        attributes = self.are_named(self.attributes)
        starts = self.are_named([name for name, alphabet in self.alphabets.items() if alphabet == STARTS])
        numbers = self.are_named([name for name, alphabet in self.alphabets.items() if alphabet.numeric])
        values = ~attributes & ~starts
        return {
            "events": ~attributes,
            "values": values,
            "symbols": values & ~numbers,
            "attributes": attributes,
            "starts": starts,
        }

    @cached_property
    def on_scalars(self) -> set[int]:
        """The atoms of the columns that are scalars."""
        names = {scalar.name for scalar in self.scalars}
        channels = enumerate(self.channel_of_atom.tolist())
        return {atom for atom, channel in channels if self.channel_names[channel] in names}

    def _templates(self) -> list[Template]:
        """Those that add up come first. No two of them hold on the same steps."""
        lags = self.domain.grid.lags
        templates = [Template(lag_spanning(each), channels="events", adds_up=True) for each in lags]
        if self.attributes:
            templates.append(Template(None, channels="attributes", adds_up=True))
        further = {_timing(each): each for kind in self.domain.kinds for each in kind.templates(self.domain)}
        for each in lags if further else ():
            further.pop(Clause(None, (), each), None)
        return templates + sorted(further.values(), key=lambda template: not template.adds_up)


def _timing(template: Template) -> Clause:
    return parse(template.condition(None, None)).clause({}).timing
