"""Seeded changes to a saved file, which keep its checksum right."""

import copy
import json
import math
import random
from dataclasses import replace

import numpy as np
import safetensors

from swar._io.archive import load_archive

ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 7, 4_096, 70_000, 2**31, 10**12, 2**63, -(2**63), 10**400),
    *(0.5, -2.5, 1e308, math.nan, math.inf, "", "x", "two\nlines", "-ff", "f" * 500, "<U999999999"),
    *([], [[]], [0], [-1, 10**9], ["x"], {}, {"x": 1}, {"tuple": []}, {"tuple": [1, "x"]}),
    *({"duration": "P0DT0H0M0S"}, {"duration": "P0DT0H7M0S"}, {"duration": "NaT"}, {"timestamp": "2026-01-01T00:00Z"}),
]
ODD_LAGS = [
    *(None, 0, 1, 5_000, {"seconds": 0}, {"seconds": 60}, {"seconds": -60}, {"seconds": 9e9}),
    *({"nearest": near, "furthest": far} for near, far in [(0, 2), (3, 1), (1, 4_096), (1, 2**62), (1, None)]),
]
WRAPPERS = ["not", "absent", "ever", "first", "last"]
ODD_EVENTS = [{"episode": "start"}, {"age reached": True}, {"number less": 0}, {"one of": []}, {"from": 1, "below": 2}]
SIBLING_KINDS = [
    ["pulse.CRF", "pulse.Regressor", "pulse.Stream"],
    ["pulse.CRFAgent", "pulse.LinearQAgent", "pulse.UTreeModelAgent", "pulse.UTreeValueAgent"],
    ["swar.InvaseClassifier", "swar.InvaseRegressor", "swar.ActionSelector"],
    ["swar.TD3", "swar.TDSWAR", "swar.DynSWAR"],
]


def read(path):
    with safetensors.safe_open(path, framework="numpy") as file:
        kind = file.metadata()["kind"]
    return load_archive(path, {kind: 99})


def mutated(archive, seed):
    """A copy with a change or two, and those in words."""
    rng = random.Random(seed)
    archive = copy.deepcopy(archive)
    if rng.random() < 0.01:
        kind = rng.choice(next((kinds for kinds in SIBLING_KINDS if archive.kind in kinds), [archive.kind]))
        return replace(archive, kind=kind, version=1), f"kind = {kind}"
    changes = []
    for _ in range(rng.choice([1, 1, 1, 2])):
        is_of_array = archive.arrays and rng.random() < 0.25
        changes.append(_change_array(archive.arrays, rng) if is_of_array else _change_json(archive.content, rng))
    return archive, "; ".join(changes)


def _change_array(arrays, rng):
    name = rng.choice(sorted(arrays))
    array = arrays[name]
    rows = np.atleast_1d(array)
    poked = array.copy()
    odd = [np.nan, np.inf, -1, 0, 1e30] if array.dtype.kind == "f" else [-1, 0, 1, 7, 2**31 - 1]
    with np.errstate(all="ignore"):
        if poked.size:
            poked.flat[rng.randrange(poked.size)] = np.array(rng.choice(odd)).astype(array.dtype)
        retyped = array.astype(rng.choice([bool, np.int8, np.uint64, np.int64, np.float16, np.float32, np.float64]))
    changes = {
        "shorter": rows[:-1],
        "longer": np.concatenate([rows, rows]),
        "empty": rows[:0],
        "narrower": rows[..., :-1],
        "deeper": array[..., None],
        "transposed": array.T,
        "reversed": rows[::-1],
        "one number": np.zeros((), array.dtype),
        "retyped": retyped,
        "poked": poked,
    }
    how = rng.choice([*changes, "poked", "poked", "missing", "extra"])
    if how == "missing":
        del arrays[name]
    elif how == "extra":
        arrays[f"{name}0"] = array
    else:
        arrays[name] = changes[how]
    return f"array {name} {how}"


def _change_json(content, rng):
    """Each field is as likely as any other, however long the lists that it is in."""
    by_field = {}
    for path, parent in _places(content, ()):
        by_field.setdefault(tuple(key for key in path if isinstance(key, str)), []).append((path, parent))
    path, parent = rng.choice(rng.choice(list(by_field.values())))
    key = path[-1]
    value = parent[key]
    if rng.random() < 0.1:
        del parent[key]
        return f"{path} missing"
    other_path, other_parent = rng.choice(rng.choice(list(by_field.values())))
    near = [other_parent[other_path[-1]], *_near(key, value, rng)]
    parent[key] = copy.deepcopy(rng.choice(rng.choice([ODD_VALUES, near])))
    return f"{path} = {json.dumps(parent[key]):.150}"


def _near(key, value, rng):
    """Values that look right at first sight."""
    if key == "lag":
        return ODD_LAGS
    if key == "value":
        return [*ODD_EVENTS, {"at least": rng.choice([2, 10**6]), "of": value}, *({name: value} for name in WRAPPERS)]
    if isinstance(value, bool):
        return [not value] * 3
    if isinstance(value, int | float):
        return [value + 1, value - 1, -value, value * 1_000]
    if isinstance(value, list):
        return [value[1:], value[:-1], value[::-1], value + value[-1:], [value]]
    if isinstance(value, dict):
        return [value | {"x": 1}, list(value.values())]
    return [value[1:], value * 2] if isinstance(value, str) else []


def _places(node, path):
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield (*path, key), node
            yield from _places(child, (*path, key))
