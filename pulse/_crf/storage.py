"""The saved form of a CRF. Conditions are stored by position in the alphabets."""

from typing import Any

import numpy as np

from pulse._crf.fitted import Fitted, Rule
from pulse._crf.target import Target
from pulse._data.alphabet import Alphabet
from pulse._data.encoded import STARTS
from pulse._data.history import Spelling
from pulse._features import Condition, Conjunction
from pulse._io.archive import Archive, load_archive, save_archive
from pulse._io.atomic import PathLike
from pulse._io.labels import label_from_json, label_to_json

KIND, VERSION = "pulse.CRF", 1
_RULE_NUMBERS = ("weight", "support", "rate_with", "rate_without", "strength")


def save_fitted(path: PathLike, fitted: Fitted, settings: dict[str, Any]) -> None:
    names = list(fitted.alphabets)
    positions = {
        (name, label): (channel, position)
        for channel, (name, alphabet) in enumerate(fitted.alphabets.items())
        for position, label in enumerate(alphabet.labels)
    }

    def stored(conditions: Conjunction) -> list[list[int]]:
        return [[*positions[channel, value], lag] for channel, lag, value in conditions]

    content = {
        "settings": settings,
        "channels": [{"name": label_to_json(name), **_stored_alphabet(a)} for name, a in fitted.alphabets.items()],
        "target": {
            "channels": [names.index(name) for name in fitted.target.alphabets],
            "event": fitted.target.event,
            "focus": fitted.target.focus,
        },
        "time_format": fitted.spelling.time_format,
        "missing": [str(word) for word in fitted.spelling.missing],
        "rules": [[stored(rule.conditions), stored(rule.outcome)] for rule in fitted.rules],
        **{field: label_to_json(getattr(fitted, field)) for field in ("episode", "time", "step")},
    }
    arrays = {field: np.array([getattr(rule, field) for rule in fitted.rules]) for field in _RULE_NUMBERS}
    arrays |= {"classes": fitted.target.classes, "intercepts": fitted.intercepts, "class_counts": fitted.class_counts}
    save_archive(path, Archive(KIND, VERSION, content, arrays))


def load_fitted(path: PathLike) -> tuple[Fitted, dict[str, Any]]:
    archive = load_archive(path, {KIND: VERSION})
    content, arrays = archive.content, archive.arrays
    channels = [(label_from_json(channel["name"]), _alphabet(channel)) for channel in content["channels"]]

    def conditions(stored: list[list[int]]) -> Conjunction:
        return tuple(Condition(channels[c][0], lag, channels[c][1].labels[position]) for c, position, lag in stored)

    numbers = (arrays[field].tolist() for field in _RULE_NUMBERS)
    rules = [
        Rule(conditions(stored), conditions(outcome), *values)
        for (stored, outcome), *values in zip(content["rules"], *numbers, strict=True)
    ]
    spec = content["target"]
    target = Target(dict(channels[c] for c in spec["channels"]), spec["event"], arrays["classes"], spec["focus"])
    episode, time, step = (label_from_json(content[field]) for field in ("episode", "time", "step"))
    spelling = Spelling(content["time_format"], tuple(content["missing"]))
    fitted = Fitted(
        dict(channels), target, rules, arrays["intercepts"], arrays["class_counts"], episode, time, step, spelling
    )
    return fitted, content["settings"]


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
