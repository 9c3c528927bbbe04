"""What a run is asked to do."""

from dataclasses import dataclass, replace
from typing import Any

MAX_ENVS = 1_024
_CHANGEABLE_FIELDS = ("steps", "eval_every", "eval_episodes", "envs")  # when a run is resumed


@dataclass(frozen=True)
class Plan:
    """The fields are the options of `swar train`."""

    env: str
    algo: str = "dyn-swar"
    recipe: str = "fast"
    redundant: int = 0
    seed: int = 0
    warmup: int = 10_000
    buffer_size: int = 1_000_000
    steps: int = 100_000
    eval_every: int = 5_000
    eval_episodes: int = 10
    envs: int = 1

    def resumed_with(self, asked: dict[str, Any]) -> "Plan":
        for name, value in asked.items():
            if name not in _CHANGEABLE_FIELDS and value != getattr(self, name):
                raise ValueError(
                    f"The run to resume has {name} {getattr(self, name)}, not {value}. "
                    "Keep its setting, or choose another --out."
                )
        return replace(self, **asked)
