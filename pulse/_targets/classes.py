"""What a CRF predicts: its classes, and the outcome terms that features put their weights on."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy import special

from pulse._data.alphabet import MISSING, UNSEEN, Alphabet, require_usable
from pulse._data.chunk import Chunk
from pulse._data.folds import Splits, counted_steps
from pulse._data.runs import in_runs
from pulse._data.source import Source, find_channel
from pulse._execution.workers import Workers
from pulse._features import Condition, Conjunction
from pulse._limits import MAX_CLASSES, MAX_TARGETS
from pulse._shards.labels import NoRowsError
from pulse._targets.terms import Terms
from swar._io.damage import INTEGERS, optional, require, require_array, require_fields
from swar._io.names import as_names, listed
from swar._kernels.groups import count_codes, look_up


@dataclass(frozen=True, eq=False)
class ClassTarget:
    """One channel, several predicted jointly, or whether one channel shows the value at position `event`."""

    alphabets: Mapping[Hashable, Alphabet]
    event: int | None
    classes: np.ndarray  # classes x channels: positions in the alphabets; for an event, 0 or 1
    focus: int = 1  # of two classes, the one that rules speak of

    @classmethod
    def learn(
        cls, named: Any, source: Source, alphabets: Mapping[Hashable, Alphabet], workers: Workers, splits: Splits = ()
    ) -> Self:
        channels, wanted = target_channels(named, partial(find_channel, source))
        for name in channels:
            require_usable(source.columns[name], "the target")
        event = None if wanted is None else find_event(channels[0], wanted, alphabets[channels[0]])
        target = cls({name: alphabets[name] for name in channels}, event, np.empty((0, len(channels)), np.int32))
        found = workers.total_of_chunks(partial(target._occurring, splits), source, channels)
        classes = np.array(sorted(found))
        counts = [found[row] for row in sorted(found)]
        if not counts:
            why = ": on a clock, an episode's first step does not count" if source.schema.step and wanted else ""
            raise NoRowsError(f"No row has a value for the target {listed(channels)}{why}.")
        if len(counts) > MAX_CLASSES:
            raise ValueError(
                f"The target has {len(counts):,} classes; the limit is {MAX_CLASSES:,}. Predict one value, as in "
                f"'{channels[0]}=VALUE', or bin amounts with --numeric (kinds=)."
            )
        target = replace(target, classes=classes if event is None else np.array([[0], [1]]))
        if len(counts) == 2 and isinstance(target.labels[0], str):
            return replace(target, focus=int(counts[1] <= counts[0]))  # of "fail" and "ok", the rare one is the news
        return target

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return special.softmax(scores, axis=1)

    def losses(self, scores: np.ndarray, rows: np.ndarray, classes: np.ndarray, values: object) -> np.ndarray:
        return -special.log_softmax(scores, axis=1)[rows, classes]

    def base_rate(self, class_counts: np.ndarray) -> np.ndarray:
        return np.log(class_counts)

    def to_stored(self, channels: Sequence[Hashable]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        numbers = [channels.index(name) for name in self.alphabets]
        return {"channels": numbers, "event": self.event, "focus": self.focus}, {"classes": self.classes}

    @classmethod
    def from_stored(
        cls, stored: dict[str, Any], arrays: dict[str, np.ndarray], alphabets: Mapping[Hashable, Alphabet]
    ) -> Self:
        require_fields(stored, channels=[range(len(alphabets))], focus=range(2))
        own = dict(list(alphabets.items())[number] for number in stored["channels"])
        require(1 <= len(own) <= MAX_TARGETS, f"the target cannot have {len(own)} channels")
        sizes = [len(alphabet.labels) for alphabet in own.values()]
        require_fields(stored, event=optional(range(sizes[0])))
        if stored["event"] is None:
            require_classes(arrays, "classes", sizes)
        else:
            require_classes(arrays, "classes", [2])
            require(len(own) == 1 and len(arrays["classes"]) == 2, "an event has one channel and two classes")
        return cls(own, stored["event"], arrays["classes"], stored["focus"])

    @property
    def channels(self) -> list[Hashable]:
        return list(self.alphabets)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def event_condition(self) -> Condition:
        return self._condition(self.channels[0], 1)

    @cached_property
    def labels(self) -> list[Any]:
        if self.event is not None:
            return [bool(value) for value in self.classes[:, 0]]
        by_channel = [alphabet.labels for alphabet in self.alphabets.values()]
        joint = [tuple(labels[value] for labels, value in zip(by_channel, row, strict=True)) for row in self.classes]
        return joint if len(self.alphabets) > 1 else [label for (label,) in joint]

    def read(self, chunk: Chunk) -> tuple[np.ndarray, None]:
        """Each step's class, MISSING or UNSEEN."""
        if self._is_one_column(chunk):  # one pass will do
            ((name, alphabet),) = self.alphabets.items()
            symbols, positions = alphabet.read(chunk.column(name))
            return look_up(self._classes_by_value(len(alphabet.labels))[positions], symbols.codes), None
        values = self._values(chunk)
        if values.shape[1] == 1:
            return self._classes_by_value(values.max() + 1).take(values[:, 0], mode="wrap"), None
        return np.where((values == MISSING).any(axis=1), MISSING, self._joint_classes(values)).astype(np.int32), None

    def _joint_classes(self, values: np.ndarray) -> np.ndarray:
        """Channel by channel, ranks the classes' prefixes and finds each step's, so that no code can overflow."""
        of_classes = np.zeros(len(self.classes), np.int64)
        of_steps = np.zeros(len(values), np.int64)
        for known, seen in zip(self.classes.T, values.T, strict=True):
            unknown = known.max() + 1
            radix = unknown + 1
            prefixes, of_classes = np.unique(of_classes * radix + known, return_inverse=True)
            codes = of_steps * radix + np.where(seen >= 0, np.minimum(seen, unknown), unknown)
            rank = np.minimum(np.searchsorted(prefixes, codes), len(prefixes) - 1)
            of_steps = np.where(prefixes[rank] == codes, rank, UNSEEN)
        return of_steps

    def _occurring(self, splits: Splits, chunk: Chunk) -> Counter[tuple[int, ...]]:
        """The distinct rows of the target's values, and their counts."""
        if self._is_one_column(chunk) and not splits and chunk.weights is None:  # its symbols are counted already
            ((name, alphabet),) = self.alphabets.items()
            symbols, positions = alphabet.read(chunk.column(name))
            is_known = positions[1:] >= 0
            return _counted_values(np.bincount(positions[1:][is_known], symbols.counts[is_known]).astype(np.int64))
        chunk, _ = in_runs(chunk)
        values = self._values(chunk)
        present = counted_steps(chunk, values.min(axis=1) >= 0, splits)
        values = values if present.all() else values[present]
        if values.shape[1] > 1:
            rows, counts = np.unique(values, axis=0, return_counts=True)
            return Counter(dict(zip(map(tuple, rows.tolist()), counts.tolist(), strict=True)))
        return _counted_values(count_codes(np.ascontiguousarray(values[:, 0], np.int32), values.max(initial=-1) + 1))

    def _is_one_column(self, chunk: Chunk) -> bool:
        """Whether each step's class is just the value in its row."""
        return len(self.alphabets) == 1 and self.event is None and chunk.schema.step is None

    def _classes_by_value(self, n_values: int) -> np.ndarray:
        """For one channel. UNSEEN and MISSING index the table from its end."""
        table = np.full(max(n_values, self.classes.max() + 1) + 2, UNSEEN, np.int32)
        table[self.classes[:, 0]] = np.arange(len(self.classes))
        table[MISSING] = MISSING
        return table

    def _values(self, chunk: Chunk) -> np.ndarray:
        columns = [self._step_values(name, chunk) for name in self.alphabets]
        return columns[0][:, None] if len(columns) == 1 else np.column_stack(columns)

    def _step_values(self, name: Hashable, chunk: Chunk) -> np.ndarray:
        """For each step, the position of the channel's value; or for an event, whether it occurs."""
        values = self.alphabets[name].positions(chunk.column(name))
        if chunk.column(name).name in chunk.schema.attributes:
            values = chunk.timeline.throughout_episodes(values)
            return values if self.event is None else np.where(values == MISSING, MISSING, values == self.event)
        steps = chunk.timeline.event_steps
        if steps is None:
            if self.event is None:
                return values
            # A row of another table is an event too, and not the one in question.
            return np.where((values == MISSING) & (not chunk.schema.several_tables), MISSING, values == self.event)
        chunk.timeline.require_few_steps()
        if self.event is not None:
            occurs = np.minimum(np.bincount(steps[values == self.event], minlength=len(chunk)), 1)
            # A first step has an event by construction, which would pass for a rule.
            if chunk.log_has_several_episodes:
                occurs[chunk.timeline.episode_starts] = MISSING
            occurs[chunk.timeline.stretches.mask(len(chunk))] = MISSING
            return occurs
        per_step = np.full(len(chunk), MISSING, np.int32)
        present = values != MISSING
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
        names = list(self.alphabets)
        n_classes = len(self.classes)
        outcomes: dict[tuple[int, ...], Conjunction] = {}
        for size in range(1, len(names) + 1):
            for channels in combinations(range(len(names)), size):
                chosen = [names[channel] for channel in channels]
                for values, classes in self._members(channels).items():
                    # Between two classes, a weight on the other one would say the same thing.
                    if len(classes) < n_classes and (n_classes > 2 or classes == [self.focus]):
                        outcomes.setdefault(tuple(classes), tuple(map(self._condition, chosen, values)))
        return Terms(list(outcomes.values()), list(outcomes), n_classes)

    def _members(self, channels: tuple[int, ...]) -> dict[tuple[int, ...], list[int]]:
        """The classes that have each combination of values on these channels."""
        members: dict[tuple[int, ...], list[int]] = {}
        for number, values in enumerate(self.classes[:, channels].tolist()):
            members.setdefault(tuple(values), []).append(number)
        return members

    def _condition(self, name: Hashable, value: int) -> Condition:
        return Condition(name, 0, self.alphabets[name].labels[value if self.event is None else self.event])


def _counted_values(counts: np.ndarray) -> Counter[tuple[int, ...]]:
    return Counter({(value,): counts.item(value) for value in np.flatnonzero(counts).tolist()})


def require_classes(arrays: Mapping[str, np.ndarray], name: str, sizes: Sequence[int]) -> None:
    """A saved table of classes x channels has distinct, sorted rows of positions in alphabets of these sizes."""
    classes = arrays[name]
    require_array(arrays, name, (len(classes), len(sizes)), *INTEGERS)
    is_in_range = classes.size and (classes >= 0).all() and (classes < sizes).all()
    require(is_in_range and np.array_equal(classes, np.unique(classes, axis=0)), f"the array {name!r} names no classes")


def target_channels(named: Any, match: Callable[[Any], Hashable]) -> tuple[list[Hashable], str | None]:
    """The columns that `match` finds for a target, and the value if the target has the form COLUMN=VALUE."""
    names = as_names(named)
    if not 1 <= len(names) <= MAX_TARGETS:
        raise ValueError(f"Name 1 to {MAX_TARGETS} target channels, not {len(names)}.")
    try:
        return list(dict.fromkeys(map(match, names))), None
    except ValueError as error:
        if not any("=" in str(name) for name in names):
            raise ValueError(f"{error} For one kind of event, write the target as COLUMN=VALUE.") from error
    if len(names) > 1:
        raise ValueError(f"A target of the form COLUMN=VALUE must be the only one, not one of {listed(names)}.")
    channel, _, value = names[0].partition("=")
    return [match(channel)], value.strip()


def find_event(channel: Hashable, wanted: str, alphabet: Alphabet) -> int:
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
