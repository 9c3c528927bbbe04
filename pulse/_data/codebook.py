"""The saved form of alphabets, and of conditions by their positions in them."""

from collections.abc import Hashable, Mapping
from typing import Any, Self

from pulse._data.alphabet import Alphabet
from pulse._data.encoded import STARTS
from pulse._features import Condition, Conjunction, Not
from pulse._io.labels import label_from_json, label_to_json


class Codebook:
    def __init__(self, alphabets: Mapping[Hashable, Alphabet]) -> None:
        self.alphabets, self.names = dict(alphabets), list(alphabets)

    def to_json(self) -> list[dict[str, Any]]:
        return [{"name": label_to_json(name), **_stored_alphabet(a)} for name, a in self.alphabets.items()]

    @classmethod
    def from_json(cls, channels: list[dict[str, Any]]) -> Self:
        return cls({label_from_json(channel["name"]): _alphabet(channel) for channel in channels})

    def encode(self, conditions: Conjunction) -> list[list[Any]]:
        """[channel, position, lag] each, and then "not" if it is negated."""
        return [self._encode(*condition) for condition in conditions]

    def decode(self, stored: list[list[Any]]) -> Conjunction:
        return tuple(self._decode(*condition) for condition in stored)

    def _encode(self, channel: Hashable, lag: int, value: Any) -> list[Any]:
        if isinstance(value, Not):
            return [*self._encode(channel, lag, value.value), "not"]
        return [self.names.index(channel), self.alphabets[channel].position(value), lag]

    def _decode(self, channel: int, position: int, lag: int, form: str | None = None) -> Condition:
        value = self.alphabets[self.names[channel]].labels[position]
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
