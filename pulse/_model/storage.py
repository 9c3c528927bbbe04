"""The saved form of a CRF or a Regressor."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pulse._data.codebook import Codebook
from pulse._data.history import Spelling
from pulse._data.scalars import ScalarSource, WindowFunction
from pulse._features import Condition, Rule, Scalar
from pulse._model.fitted import Fitted
from swar._io.archive import Archive
from swar._io.labels import label_from_json, label_to_json

VERSION = 1
_RULE_NUMBERS = ("weight", "support", "rate_with", "rate_without", "strength")

Functions = Mapping[str, Callable[[np.ndarray], float] | WindowFunction]


def to_archive(kind: str, fitted: Fitted, settings: dict[str, Any]) -> Archive:
    book = Codebook(fitted.alphabets, [source.atom for source in fitted.scalars])
    target, arrays = fitted.target.to_stored(book.names)
    content = {
        "settings": settings,
        "channels": book.to_json(),
        "scalars": [label_to_json((s.name, s.channels, s.window, s.offset))["tuple"] for s in fitted.scalars],
        "target": target,
        "time_format": fitted.spelling.time_format,
        "missing": [str(word) for word in fitted.spelling.missing],
        "rules": [[book.encode(rule.conditions), book.encode(_stored_outcome(rule))] for rule in fitted.rules],
        **{field: label_to_json(getattr(fitted, field)) for field in ("episode", "time", "step")},
    }
    arrays |= {field: np.array([getattr(rule, field) for rule in fitted.rules]) for field in _RULE_NUMBERS}
    return Archive(
        kind, VERSION, content, arrays | {"intercepts": fitted.intercepts, "class_counts": fitted.class_counts}
    )


def from_archive(archive: Archive, target_type: Any, functions: Functions) -> Fitted:
    content, arrays = archive.content, archive.arrays
    scalars = [_scalar(functions, *map(label_from_json, stored)) for stored in content.get("scalars", [])]
    book = Codebook.from_json(content["channels"], [source.atom for source in scalars])
    target = target_type.from_stored(content["target"], arrays, book.alphabets)
    numbers = (arrays[field].tolist() for field in _RULE_NUMBERS)
    rules = [
        Rule(book.decode(conditions), book.decode(outcome) or target.terms.outcomes[0], *values)
        for (conditions, outcome), *values in zip(content["rules"], *numbers, strict=True)
    ]
    episode, time, step = (label_from_json(content[field]) for field in ("episode", "time", "step"))
    source = episode, time, step, Spelling(content["time_format"], tuple(content["missing"]))
    return Fitted(book.alphabets, scalars, target, rules, arrays["intercepts"], arrays["class_counts"], *source)


def _stored_outcome(rule: Rule) -> tuple[Condition, ...]:
    """A numeric target is every rule's outcome, and goes without saying."""
    return tuple(condition for condition in rule.outcome if not isinstance(condition.value, Scalar))


def _scalar(functions: Functions, name: Any, channels: Any, window: Any, offset: Any) -> ScalarSource:
    if not window:
        return ScalarSource(name, channels, window, offset)
    if not isinstance(functions, Mapping) or name not in functions:
        raise ValueError(
            f"The model uses the function {name!r} of {list(channels)}, and no code is stored. "
            f"Pass it in Python: pulse.load(path, functions={{{name!r}: function}})."
        )
    given = functions[name]
    checked = given if isinstance(given, WindowFunction) else WindowFunction(given, channels)
    return ScalarSource(name, channels, window, offset, function=checked.function)
