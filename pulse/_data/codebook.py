"""The saved form of alphabets, and of conditions by their positions in them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import pandas as pd

from pulse._data.alphabet import STARTS, Alphabet
from pulse._features import Condition, Conjunction, Not, Scalar, Window
from swar._io.labels import label_from_json, label_to_json


class Codebook:
    def __init__(self, alphabets: Mapping[Hashable, Alphabet], scalars: Sequence[tuple[Hashable, Scalar]] = ()) -> None:
        self.alphabets, self.names, self._scalars = dict(alphabets), list(alphabets), list(scalars)

    def to_json(self) -> list[dict[str, Any]]:
        return [{"name": label_to_json(name), **_stored_alphabet(a)} for name, a in self.alphabets.items()]

    @classmethod
    def from_json(cls, channels: list[dict[str, Any]], scalars: Sequence[tuple[Hashable, Scalar]] = ()) -> Self:
        return cls({label_from_json(channel["name"]): _alphabet(channel) for channel in channels}, scalars)

    def encode(self, conditions: Conjunction) -> list[list[Any]]:
        """[channel, position, lag] each, and then "not" if it is negated.

        A run of bins has [first, last] as its position, and a window as its lag. A scalar is ["scalar", number, lag].
        """
        return [self._encode(*condition) for condition in conditions]

    def decode(self, stored: list[list[Any]]) -> Conjunction:
        return tuple(self._decode(*condition) for condition in stored)

    def _encode(self, channel: Hashable, lag: int, value: Any) -> list[Any]:
        if isinstance(value, Not):
            return [*self._encode(channel, lag, value.value), "not"]
        if isinstance(value, Scalar):
            return ["scalar", self._scalars.index((channel, value)), lag]
        span = self.alphabets[channel].span(value)
        return [self.names.index(channel), span[0] if len(span) == 1 else [span[0], span[-1]], lag]

    def _decode(self, channel: Any, position: Any, lag: Any, form: str | None = None) -> Condition:
        lag = Window(*lag) if isinstance(lag, list) else lag
        if channel == "scalar":
            return Condition(self._scalars[position][0], lag, self._scalars[position][1])
        labels = self.alphabets[self.names[channel]].labels
        if isinstance(position, list):
            value = pd.Interval(labels[position[0]].left, labels[position[1]].right, closed="left")
        else:
            value = labels[position]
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
        return Alphabet.from_edges(stored["edges"])
    return Alphabet(tuple(map(label_from_json, stored["labels"])))
