"""The saved form of a CRF."""

from typing import Any

import numpy as np

from pulse._crf.fitted import Fitted, Rule
from pulse._crf.target import Target
from pulse._data.codebook import Codebook
from pulse._data.history import Spelling
from pulse._io.archive import Archive, save_archive
from pulse._io.atomic import PathLike
from pulse._io.labels import label_from_json, label_to_json

KIND, VERSION = "pulse.CRF", 1
_RULE_NUMBERS = ("weight", "support", "rate_with", "rate_without", "strength")


def save_fitted(path: PathLike, fitted: Fitted, settings: dict[str, Any]) -> None:
    book = Codebook(fitted.alphabets)
    content = {
        "settings": settings,
        "channels": book.to_json(),
        "target": {
            "channels": [book.names.index(name) for name in fitted.target.alphabets],
            "event": fitted.target.event,
            "focus": fitted.target.focus,
        },
        "time_format": fitted.spelling.time_format,
        "missing": [str(word) for word in fitted.spelling.missing],
        "rules": [[book.encode(rule.conditions), book.encode(rule.outcome)] for rule in fitted.rules],
        **{field: label_to_json(getattr(fitted, field)) for field in ("episode", "time", "step")},
    }
    arrays = {field: np.array([getattr(rule, field) for rule in fitted.rules]) for field in _RULE_NUMBERS}
    arrays |= {"classes": fitted.target.classes, "intercepts": fitted.intercepts, "class_counts": fitted.class_counts}
    save_archive(path, Archive(KIND, VERSION, content, arrays))


def restore_fitted(archive: Archive) -> tuple[Fitted, dict[str, Any]]:
    content, arrays = archive.content, archive.arrays
    book = Codebook.from_json(content["channels"])
    numbers = (arrays[field].tolist() for field in _RULE_NUMBERS)
    rules = [
        Rule(book.decode(conditions), book.decode(outcome), *values)
        for (conditions, outcome), *values in zip(content["rules"], *numbers, strict=True)
    ]
    spec = content["target"]
    targets = {book.names[c]: book.alphabets[book.names[c]] for c in spec["channels"]}
    target = Target(targets, spec["event"], arrays["classes"], spec["focus"])
    episode, time, step = (label_from_json(content[field]) for field in ("episode", "time", "step"))
    spelling = Spelling(content["time_format"], tuple(content["missing"]))
    fitted = Fitted(
        book.alphabets, target, rules, arrays["intercepts"], arrays["class_counts"], episode, time, step, spelling
    )
    return fitted, content["settings"]
