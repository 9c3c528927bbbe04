"""The saved form of alphabets and conditions."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, Self

from pulse._conditions.predicate import condition_from_json, parse
from pulse._data.alphabet import STARTS, Alphabet
from pulse._features import Condition, Conjunction, Not, Scalar, Window
from swar._io.damage import COUNT, has_form, require, require_fields
from swar._io.labels import label_from_json, label_to_json

_MAX_EDGES = 2**15 - 1  # bins are numbered in 16 bits


class Codebook:
    def __init__(self, alphabets: Mapping[Hashable, Alphabet], scalars: Sequence[tuple[Hashable, Scalar]] = ()) -> None:
        self.alphabets = dict(alphabets)
        self.names = list(alphabets)
        self._scalars = list(scalars)

    def to_json(self) -> list[dict[str, Any]]:
        return [{"name": label_to_json(name), **_stored_alphabet(each)} for name, each in self.alphabets.items()]

    @classmethod
    def from_json(cls, channels: list[dict[str, Any]], scalars: Sequence[tuple[Hashable, Scalar]] = ()) -> Self:
        alphabets = {label_from_json(channel["name"]): _alphabet(channel) for channel in channels}
        require(len(alphabets) == len(channels), "two channels have one name")
        return cls(alphabets, scalars)

    @staticmethod
    def encode(conditions: Conjunction) -> list[dict[str, Any]]:
        """Each kind writes its own JSON."""
        return [parse(condition).to_json() for condition in conditions]

    def decode(self, stored: list[Any]) -> Conjunction:
        require(isinstance(stored, list), f"{stored!r:.60} is no list of conditions")
        return tuple(condition_from_json(each) if isinstance(each, dict) else self._format_1(*each) for each in stored)

    def _format_1(self, channel: Any, position: Any, lag: Any, form: str | None = None) -> Condition:
        """By positions in the lists of channels and of their values. A run of bins and a window give both ends."""
        require(has_form(lag, COUNT) or has_form(lag, (COUNT, COUNT)), f"{lag!r} is no lag")
        lag = Window(*lag) if isinstance(lag, list) else lag
        positions = position if isinstance(position, list) else [position]
        require(has_form(positions, [COUNT]), f"there is no value at {position!r}")
        if channel == "scalar":
            name, scalar = self._scalars[position]
            return Condition(name, lag, scalar)
        require(has_form(channel, range(len(self.names))), f"there is no channel at {channel!r}")
        alphabet = self.alphabets[self.names[channel]]
        value = (
            alphabet.interval(position[0], position[1] + 1) if isinstance(position, list) else alphabet.labels[position]
        )
        return Condition(self.names[channel], lag, Not(value) if form == "not" else value)


def _stored_alphabet(alphabet: Alphabet) -> dict[str, Any]:
    if alphabet == STARTS:
        return {"kind": "start"}
    if alphabet.numeric:
        return {"kind": "numeric", "edges": alphabet.edges}
    return {"kind": "symbol", "labels": [label_to_json(label) for label in alphabet.labels]}


def _alphabet(stored: dict[str, Any]) -> Alphabet:
    if stored["kind"] == "start":
        return STARTS
    if stored["kind"] == "numeric":
        require_fields(stored, edges=[Real])
        require(len(stored["edges"]) <= _MAX_EDGES, "a channel has too many bins")
        return Alphabet.from_edges(stored["edges"])
    require_fields(stored, kind=lambda kind: kind == "symbol", labels=list)
    return Alphabet(tuple(map(label_from_json, stored["labels"])))
