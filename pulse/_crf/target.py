"""What a CRF predicts: its classes, and the outcome terms that features put their weights on."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import Any, Self

import numpy as np

from pulse._data.alphabet import MISSING, UNSEEN, Alphabet, require_usable
from pulse._data.history import History
from pulse._data.labels import Folds, NoRowsError, counted
from pulse._data.workers import Workers
from pulse._features import Condition, Conjunction
from pulse._limits import MAX_CLASSES, MAX_TARGETS
from pulse._search.problem import Terms
from swar._io.names import as_names, listed
from swar._kernels.groups import count_codes, look_up


class Target:
    """One channel, several predicted jointly, or whether one channel shows the value at position `event`.

    `classes` has a row per class and a column per channel. It holds positions in the alphabets; for an event, 0 or 1.
    """

    def __init__(
        self, alphabets: Mapping[Hashable, Alphabet], event: int | None, classes: np.ndarray, focus: int = 1
    ) -> None:
        self.alphabets, self.event, self.classes = dict(alphabets), event, classes
        self.focus = focus  # of two classes, the one that rules speak of

    @classmethod
    def learn(
        cls, named: Any, history: History, alphabets: Mapping[Hashable, Alphabet], workers: Workers, folds: Folds = ()
    ) -> Self:
        channels, wanted = target_channels(named, history._channel)
        for name in channels:
            require_usable(history._columns[name], "the target")
        event = None if wanted is None else _find_event(channels[0], wanted, alphabets[channels[0]])
        target = cls({name: alphabets[name] for name in channels}, event, np.empty((0, len(channels)), np.int32))
        found = list(workers.survey(partial(_occurring, target, folds), history, channels))
        target.classes, merged = np.unique(np.vstack([rows for rows, _ in found]), axis=0, return_inverse=True)
        counts = np.bincount(merged, np.concatenate([counts for _, counts in found]))
        if not len(counts):
            raise NoRowsError(f"No row has a value for the target {listed(channels)}.")
        if event is not None:
            target.classes = np.array([[0], [1]])
        if len(counts) > MAX_CLASSES:
            raise ValueError(
                f"The target has {len(counts):,} classes; the limit is {MAX_CLASSES:,}. Predict one value, as in "
                f"'{channels[0]}=VALUE', or bin amounts with --numeric (kinds=)."
            )
        if len(counts) == 2 and isinstance(target.labels[0], str):
            target.focus = int(counts[1] <= counts[0])  # of "fail" and "ok", the rare one is the news
        return target

    def to_stored(self, channels: Sequence[Hashable]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        numbers = [channels.index(name) for name in self.alphabets]
        return {"channels": numbers, "event": self.event, "focus": self.focus}, {"classes": self.classes}

    @classmethod
    def from_stored(
        cls, stored: dict[str, Any], arrays: dict[str, np.ndarray], alphabets: Mapping[Hashable, Alphabet]
    ) -> Self:
        own = dict(list(alphabets.items())[number] for number in stored["channels"])
        return cls(own, stored["event"], arrays["classes"], stored["focus"])

    @property
    def channels(self) -> list[Hashable]:
        return list(self.alphabets)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def labels(self) -> list[Any]:
        if self.event is not None:
            return [bool(value) for value in self.classes[:, 0]]
        joint = [tuple(a.labels[v] for a, v in zip(self.alphabets.values(), row, strict=True)) for row in self.classes]
        return joint if len(self.alphabets) > 1 else [label for (label,) in joint]

    def read(self, history: History) -> tuple[np.ndarray, None]:
        """Each step's class, MISSING or UNSEEN."""
        if len(self.alphabets) == 1 and self.event is None and history.step is None:  # one pass will do
            ((name, alphabet),) = self.alphabets.items()
            symbols, positions = alphabet.read(history._columns[history._channel(name)])
            return look_up(self._classes_by_value(len(alphabet.labels))[positions], symbols.codes), None
        values = self._values(history)
        if values.shape[1] == 1:
            return self._classes_by_value(values.max() + 1).take(values[:, 0], mode="wrap"), None
        known, found = np.zeros(len(self.classes), np.int64), np.zeros(len(values), np.int64)
        for channel in range(values.shape[1]):  # rank the classes' prefixes, so that joint codes cannot overflow
            radix = self.classes[:, channel].max() + 4
            prefixes, known = np.unique(known * radix + self.classes[:, channel], return_inverse=True)
            codes = found * radix + np.where(
                values[:, channel] >= 0, np.minimum(values[:, channel], radix - 1), radix - 1
            )
            rank = np.minimum(np.searchsorted(prefixes, codes), len(prefixes) - 1)
            found = np.where(prefixes[rank] == codes, rank, UNSEEN)
        return np.where((values == MISSING).any(axis=1), MISSING, found).astype(np.int32), None

    def _classes_by_value(self, n_values: int) -> np.ndarray:
        """For one channel. UNSEEN and MISSING index the table from its end."""
        table = np.full(max(n_values, self.classes.max() + 1) + 2, UNSEEN, np.int32)
        table[self.classes[:, 0]], table[MISSING] = np.arange(len(self.classes)), MISSING
        return table

    def _values(self, history: History) -> np.ndarray:
        columns = [self._step_values(name, history) for name in self.alphabets]
        return columns[0][:, None] if len(columns) == 1 else np.column_stack(columns)

    def _step_values(self, name: Hashable, history: History) -> np.ndarray:
        values = self.alphabets[name].positions(history._columns[history._channel(name)])
        steps = history._timeline.event_steps
        if steps is None:
            return values if self.event is None else np.where(values == MISSING, MISSING, values == self.event)
        if self.event is not None:
            occurs = np.minimum(np.bincount(steps[values == self.event], minlength=len(history)), 1)
            if history.n_episodes > 1:  # a first step has an event by construction, which would pass for a rule
                occurs[history._timeline.episode_starts] = MISSING
            return occurs
        per_step, present = np.full(len(history), MISSING, np.int32), values != MISSING
        per_step[steps[present]] = values[present]
        if (per_step[steps[present]] != values[present]).any():
            raise ValueError(
                f"Several values of {name!r} share a step, so it cannot be the target as a whole. "
                f"Name one, as in '{name}={self.alphabets[name].labels[0]}'."
            )
        return per_step

    @cached_property
    def terms(self) -> Terms:
        """Each combination of values on some of the channels, unless a simpler one picks the same classes."""
        names, n_classes = list(self.alphabets), len(self.classes)
        outcomes: dict[tuple[int, ...], Conjunction] = {}
        for size in range(1, len(names) + 1):
            for channels in combinations(range(len(names)), size):
                members: dict[tuple[int, ...], list[int]] = {}
                for k, values in enumerate(self.classes[:, channels].tolist()):
                    members.setdefault(tuple(values), []).append(k)
                for values, classes in members.items():
                    # Between two classes, a weight on the other one would say the same thing.
                    if len(classes) < n_classes and (n_classes > 2 or classes == [self.focus]):
                        outcome = tuple(
                            self._condition(names[c], value) for c, value in zip(channels, values, strict=True)
                        )
                        outcomes.setdefault(tuple(classes), outcome)
        return Terms(list(outcomes.values()), list(outcomes), n_classes)

    def _condition(self, name: Hashable, value: int) -> Condition:
        return Condition(name, 0, self.alphabets[name].labels[value if self.event is None else self.event])


def target_channels(named: Any, match: Callable[[Any], Hashable]) -> tuple[list[Hashable], str | None]:
    """The columns that `match` finds for a target, and the value if the target has the form COLUMN=VALUE."""
    names = as_names(named)
    if not 1 <= len(names) <= MAX_TARGETS:
        raise ValueError(f"Name 1 to {MAX_TARGETS} target channels, not {len(names)}.")
    try:
        return list(dict.fromkeys(map(match, names))), None
    except ValueError:
        if not any("=" in str(name) for name in names):
            raise
    if len(names) > 1:
        raise ValueError(f"A target of the form COLUMN=VALUE must be the only one, not one of {listed(names)}.")
    channel, _, value = names[0].partition("=")
    return [match(channel)], value.strip()


def _find_event(channel: Hashable, wanted: str, alphabet: Alphabet) -> int:
    if alphabet.numeric:
        raise ValueError(
            f"Column {channel!r} is numeric. To predict one value of it, make it a symbol with --symbol (kinds=)."
        )
    spellings = [{str(label), f"{label:g}"} if isinstance(label, float) else {str(label)} for label in alphabet.labels]
    for spell in (str, str.casefold):
        matches = [position for position, texts in enumerate(spellings) if spell(wanted) in map(spell, texts)]
        if len(matches) == 1:
            return matches[0]
    raise ValueError(f"Column {channel!r} has no value {wanted!r}. Its values are {listed(alphabet.labels)}.")


def _occurring(target: Target, folds: Folds, history: History) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of the target's values, and their counts."""
    values = target._values(history)
    present = counted(history, values.min(axis=1) >= 0, folds)
    values = values if present.all() else values[present]
    if values.shape[1] > 1:
        return np.unique(values, axis=0, return_counts=True)
    counts = count_codes(np.ascontiguousarray(values[:, 0], np.int32), values.max(initial=-1) + 1)
    return np.flatnonzero(counts)[:, None], counts[counts > 0]
