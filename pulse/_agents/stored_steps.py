"""The saved form of the steps that an agent has gathered."""

from typing import Any

import numpy as np

from pulse._envs.channels import ACTION, REWARD, TERMINATED
from pulse._envs.recording import Steps
from swar._io.damage import INTEGERS, require, require_array, require_fields, require_names

PREFIX = "history."
_LENGTHS = f"{PREFIX}episodes"


def steps_to_stored(steps: Steps) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays = {f"{PREFIX}{number}": values for number, values in enumerate(steps.channels.values())}
    content = {"channels": list(steps.channels), "numeric": steps.numeric, "environment": steps.env_id or ""}
    return content, arrays | {_LENGTHS: steps.episode_lengths}


def steps_from_stored(content: dict[str, Any], arrays: dict[str, np.ndarray]) -> Steps:
    require_fields(content, channels=[str], numeric=[str], environment=str)
    names = {name: f"{PREFIX}{number}" for number, name in enumerate(content["channels"])}
    require_names(arrays, [*names.values(), _LENGTHS])
    lengths = arrays[_LENGTHS]
    require_array(arrays, _LENGTHS, (len(lengths),), *INTEGERS)
    require(len(lengths) and lengths.min() > 0, "its history has an empty episode")
    require({ACTION, REWARD, TERMINATED, *content["numeric"]} <= names.keys(), "its history lacks a channel")
    for name in names.values():
        require_array(arrays, name, (sum(lengths.tolist()),), arrays[name].dtype)
    channels = {name: arrays[key] for name, key in names.items()}
    steps = Steps(channels, lengths, content["numeric"], content["environment"] or None)
    steps.history()  # only to be tried: it refuses an action that is no whole number, say
    return steps
