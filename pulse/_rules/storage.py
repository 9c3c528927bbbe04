"""The saved form of a CRF or a Regressor."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np

from pulse._data.scalars import ScalarSource, WindowFunction
from pulse._data.schema import Schema
from pulse._data.timescale import Timescale
from pulse._features import HeldOutRates, Rule
from pulse._limits import MAX_HORIZON
from pulse._rules.codebook import Codebook
from pulse._rules.rule_set import HeldOut, RuleSet
from pulse._rules.soundness import check_rule_set
from pulse._targets.number import NumericTarget
from pulse._targets.spans import OccurrenceTarget, TotalTarget
from pulse._targets.target import Target
from swar._io.archive import Archive
from swar._io.damage import (
    COUNT,
    INTEGERS,
    blaming_the_caller,
    has_form,
    optional,
    require,
    require_array,
    require_fields,
    require_finite,
    require_names,
)
from swar._io.labels import label_from_json, label_to_json

VERSION = 4
_RULE_NUMBERS = ("weight", "support", "rate_with", "rate_without", "strength")
# Earlier formats lack the later ones.
_SCHEMA_FIELDS = ("episode", "time", "step", "time_unit", "attributes", "several_tables", "time_of_day", "zone")

Functions = Mapping[str, Callable[[np.ndarray], float] | WindowFunction]


def to_archive(kind: str, rule_set: RuleSet[Any], settings: dict[str, Any]) -> Archive:
    book = Codebook(rule_set.alphabets)
    target, arrays = rule_set.target.to_stored(book.names)
    content = {
        "settings": settings,
        "channels": book.to_json(),
        "scalars": [label_to_json((s.name, s.channels, s.window, s.offset))["tuple"] for s in rule_set.scalars],
        "target": target,
        "time_format": rule_set.schema.time_format,
        "missing": [str(word) for word in rule_set.schema.missing],
        "rules": [[book.encode(rule.conditions), book.encode(rule.outcome)] for rule in rule_set.rules],
        "evidence": [_stored_evidence(book, rule) for rule in rule_set.rules],
        "held_out": rule_set.held_out,
        "tick": label_to_json(rule_set.timescale.tick),
        "sees_own_step": rule_set.timescale.sees_own_step,
        **{field: label_to_json(getattr(rule_set.schema, field)) for field in _SCHEMA_FIELDS},
    }
    arrays |= {field: np.array([getattr(rule, field) for rule in rule_set.rules]) for field in _RULE_NUMBERS}
    arrays |= {"intercepts": rule_set.intercepts, "class_counts": rule_set.class_counts}
    return Archive(kind, VERSION, content, arrays)


def from_archive(archive: Archive, target_type: type[Target], functions: Functions) -> RuleSet[Any]:
    """To be called within `restoring`."""
    content = archive.content
    arrays = archive.arrays
    require_fields(content, channels=[dict], rules=[(list, list)], missing=[str], sees_own_step=optional(bool))
    require_fields(content, held_out=optional((COUNT, Real, Real)), evidence=optional((dict,) * len(content["rules"])))
    scalars = [_scalar(functions, *map(label_from_json, stored)) for stored in content.get("scalars", [])]
    book = Codebook.from_json(content["channels"], [source.atom for source in scalars])
    if "outlook" in content["target"]:
        target_type = TotalTarget if target_type is NumericTarget else OccurrenceTarget
    target = target_type.from_stored(content["target"], arrays, book.alphabets)
    _check_arrays(arrays, len(content["rules"]), target, book)
    numbers = (arrays[field].tolist() for field in _RULE_NUMBERS)
    rules = [  # format 1 leaves out a numeric target, which is every rule's outcome
        Rule(book.decode(conditions), book.decode(outcome) or target.terms.outcomes[0], *values)
        for (conditions, outcome), *values in zip(content["rules"], *numbers, strict=True)
    ]
    for number, stored in enumerate(content.get("evidence", [])):
        _check_evidence(stored, len(rules))
        rules[number] = _with_evidence(book, rules[number], stored)
    layout: dict[str, Any] = {field: label_from_json(content[field]) for field in _SCHEMA_FIELDS if field in content}
    schema = Schema(**layout, time_format=content["time_format"], missing=tuple(content["missing"]))
    tick = cast(Any, label_from_json(content.get("tick")))
    between_events = tick is not None and schema.step is None
    rule_set = RuleSet(
        rules=tuple(rules),
        intercepts=arrays["intercepts"],
        target=target,
        class_counts=arrays["class_counts"],
        alphabets=book.alphabets,
        scalars=tuple(scalars),
        schema=schema,
        timescale=Timescale(tick, between_events, content.get("sees_own_step", False)),
        held_out=HeldOut(*content["held_out"]) if content.get("held_out") else None,
    )
    check_rule_set(rule_set)
    return rule_set


def _check_arrays(arrays: dict[str, np.ndarray], n_rules: int, target: Target, book: Codebook) -> None:
    _, of_target = target.to_stored(book.names)
    require_names(arrays, [*_RULE_NUMBERS, "intercepts", "class_counts", *of_target])
    for name in _RULE_NUMBERS:
        require_array(arrays, name, (n_rules,), np.float64, *INTEGERS)
    if n_rules:  # an empty list makes floats
        require_array(arrays, "support", (n_rules,), *INTEGERS)
    require_array(arrays, "intercepts", (target.terms.n_classes,), np.float64)
    require_array(arrays, "class_counts", (target.terms.n_classes,), *INTEGERS)
    require_finite(arrays, "weight", "intercepts")
    require((arrays["class_counts"] >= 0).all(), "a class has a negative count")


def _check_evidence(stored: dict[str, Any], n_rules: int) -> None:
    require_fields(
        stored,
        interval=optional((Real, Real)),
        episodes=optional(COUNT),
        held_out=optional((COUNT, optional(Real), optional(Real), bool)),
        corrects=optional(range(n_rules)),
        is_weak=optional(bool),
    )


def _stored_evidence(book: Codebook, rule: Rule) -> dict[str, Any]:
    plain = {field: getattr(rule, field) for field in ("interval", "episodes", "held_out", "corrects", "is_weak")}
    return plain | {"alternatives": list(map(book.encode, rule.alternatives))}


def _with_evidence(book: Codebook, rule: Rule, stored: dict[str, Any]) -> Rule:
    return replace(
        rule,
        interval=stored["interval"] and tuple(stored["interval"]),
        episodes=stored["episodes"],
        held_out=stored["held_out"] and HeldOutRates(*stored["held_out"]),
        corrects=stored["corrects"],
        is_weak=stored.get("is_weak", False),
        alternatives=tuple(map(book.decode, stored["alternatives"])),
    )


def _scalar(functions: Functions, name: Any, channels: Any, window: Any, offset: Any) -> ScalarSource:
    is_sound = has_form([window, offset], (range(MAX_HORIZON + 1), float)) and isinstance(channels, tuple) and channels
    require(is_sound, f"the scalar {name!r} cannot have its channels, window or offset")
    if not window:
        return ScalarSource(name, channels, window, offset)
    with blaming_the_caller():
        return ScalarSource(name, channels, window, offset, function=_function(functions, name, channels))


def _function(functions: Functions, name: Any, channels: Any) -> Callable[[np.ndarray], float]:
    if not isinstance(functions, Mapping) or name not in functions:
        raise ValueError(
            f"The model uses the function {name!r} of {list(channels)}, and no code is stored. "
            f"Pass it in Python: pulse.load(path, functions={{{name!r}: function}})."
        )
    supplied = functions[name]
    checked = supplied if isinstance(supplied, WindowFunction) else WindowFunction(supplied, channels)
    return checked.function
