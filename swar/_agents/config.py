"""The agents' settings."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from sklearn.utils import check_scalar

from swar._parts.curriculum import Curriculum
from swar._parts.settings import check_widths

_DEFAULT_CURRICULUM = Curriculum(penalty=(0.0, 1.0), proportion=(0.5, 0.05))
_MAX_INT64 = 2**63 - 1
_MAX_FLOAT32 = 3.4e38
# Far beyond any use. Within them, a damaged file cannot make an update take all memory.
_MAXIMA = {"batch_size": 2**20, "draws": 2**10}


@dataclass(frozen=True, kw_only=True)
class TD3Config:
    """The settings that all three agents share. Noise is relative to half of each dimension's range.

    Attributes:
        warmup: Steps of uniformly random actions, without updates. After them each step has one update.
        tau: The share of the way that the target networks move, once in `policy_delay` updates.
        bf16: Do the large matrix products in bfloat16. Weights, values and the optimiser stay in float32.
        cuda_graph: Capture the update as a CUDA graph. It has no effect on the CPU.
    """

    warmup: int = 10_000
    buffer_size: int = 1_000_000
    batch_size: int = 256
    hidden: tuple[int, ...] = (256, 256)
    learning_rate: float = 3e-4
    discount: float = 0.99
    tau: float = 0.005
    policy_delay: int = 2
    exploration_noise: float = 0.1
    target_noise: float = 0.2
    target_noise_clip: float = 0.5
    bf16: bool = False
    cuda_graph: bool = False

    def __post_init__(self) -> None:
        _check_numbers(self, positive=("buffer_size", "batch_size", "learning_rate", "tau", "policy_delay"))
        for name in ("discount", "tau"):
            check_scalar(getattr(self, name), name, Real, max_val=1)
        check_widths(self.hidden, "hidden")


@dataclass(frozen=True, kw_only=True)
class TDRecipe:
    """How TD-SWAR trains its selector.

    Attributes:
        curriculum: λ and p_r, which reach their last values after `updates` updates.
        draws: Masks for each row, each judged against the others. With 1, as in the paper, twin baselines judge it.
        relative: Divide the errors by their batch mean, so that λ does not depend on the rewards' scale.
        protect: Never mask a dimension once a test on the warm-up has shown that it moves the TD target.
        invert_gradients: Let an action that sits at a bound leave it at full speed, where tanh's slope would hold it.
    """

    curriculum: Curriculum = _DEFAULT_CURRICULUM
    updates: int = 5_000
    draws: int = 2
    relative: bool = True
    protect: bool = True
    invert_gradients: bool = True
    selector_hidden: tuple[int, ...] = (100, 100)
    learning_rate: float = 3e-4

    def __post_init__(self) -> None:
        _check_numbers(self, positive=("updates", "draws", "learning_rate"))
        check_widths(self.selector_hidden, "selector_hidden")
        if not isinstance(self.curriculum, Curriculum):
            raise TypeError(f"curriculum must be a swar.Curriculum, not {self.curriculum!r}.")


def _check_numbers(settings: Any, positive: tuple[str, ...]) -> None:
    """Every numeric field must be finite and at least 0, and those named in `positive` above 0."""
    for field in fields(settings):
        if field.type in (int, float):
            value = getattr(settings, field.name)
            kind = Integral if field.type is int else Real
            boundaries = "neither" if field.name in positive else "left"
            check_scalar(value, field.name, kind, min_val=0, include_boundaries=boundaries)
            if not math.isfinite(value):
                raise ValueError(f"{field.name} must be finite, not {value}.")
            torch_limit = _MAX_INT64 if isinstance(value, Integral) else _MAX_FLOAT32
            check_scalar(value, field.name, kind, max_val=_MAXIMA.get(field.name, torch_limit))
