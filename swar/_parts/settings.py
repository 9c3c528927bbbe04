"""Arguments that the estimators and the agents share: seeds, devices and named recipes."""

import secrets
from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
import torch
from sklearn.utils import check_scalar

Settings = TypeVar("Settings")


def draw_seed(random_state: Any, name: str = "random_state") -> int:
    if random_state is None:
        return secrets.randbits(63)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little")
    return int(check_scalar(random_state, name, Integral, min_val=0, max_val=2**63 - 1))


def resolve_device(device: str | torch.device) -> torch.device:
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = str(device).partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise ValueError(f"There is no CUDA device {str(device)!r} here. Use 'cpu' or 'auto'.")
    return torch.device(device)


def named_or_given(recipe: str | Settings, named: Mapping[str, Settings]) -> Settings:
    """The recipe of that name, or `recipe` itself if it has the type of a named one."""
    if isinstance(recipe, str) and recipe in named:
        return named[recipe]
    kinds = dict.fromkeys(map(type, named.values()))
    if not isinstance(recipe, str) and isinstance(recipe, tuple(kinds)):
        return recipe
    choices = [repr(name) for name in named] + [f"a swar.{kind.__name__}" for kind in kinds]
    raise ValueError(f"recipe must be {', '.join(choices[:-1])} or {choices[-1]}, not {recipe!r}.")


def check_widths(widths: Any, name: str) -> None:
    all_positive = isinstance(widths, tuple) and all(isinstance(width, Integral) and int(width) > 0 for width in widths)
    if not all_positive or not widths:
        raise ValueError(f"{name} must be a tuple of positive layer widths, such as (64, 64), not {widths!r}.")


def settings_from_json(kind: type[Settings], stored: Mapping[str, Any]) -> Settings:
    """A dataclass from its fields, with the tuples that JSON turned into lists."""
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()})
