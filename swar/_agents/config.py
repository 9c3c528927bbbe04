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
    """The settings that `TD3`, `TDSWAR` and `DynSWAR` share.

    Noise is relative to half of each action dimension's range.

    Parameters
    ----------
    warmup
        Steps of uniformly random actions, without updates. After them, each transition brings one update.
    buffer_size
        The most transitions that the replay buffer holds.
    batch_size
        The transitions in each update.
    hidden
        The widths of the ReLU layers of the actor and of each critic.
    learning_rate
        Adam's, for the actor and the critics. At 1e-3, the policy collapses on the paper's maze.
    discount
        What a reward counts for if it comes one step later, from 0 to 1.
    tau
        The share of the way that the target networks move at each update of the actor.
    policy_delay
        The actor is updated once in this many updates of the critics.
    exploration_noise
        The standard deviation of the noise on the actions that the agent takes as it learns.
    target_noise
        The standard deviation of the noise on the next action in a critic's target.
    target_noise_clip
        The bound on that noise.
    bf16
        Do the large matrix products in bfloat16. Weights, values and the optimiser stay in float32. Use it only on
        hardware with bfloat16 instructions.
    cuda_graph
        Capture the update as a CUDA graph. It has no effect on the CPU, and has not been run on a GPU.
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
    """How `TDSWAR` trains its selector.

    The defaults are the recipe "fast". The notes give the paper's settings.

    Parameters
    ----------
    curriculum
        How the sparsity penalty λ and the proportion to select, p_r, change as the selector trains. By default λ
        rises from 0 to 1, and p_r falls from 0.5 to 0.05.
    updates
        The curriculum's length, in updates.
    draws
        The masks drawn for each transition. Several are judged against one another. A single one is judged against
        two more critics, which see every dimension.
    relative
        Divide the critics' errors by their mean, so that λ does not depend on the rewards' scale.
    protect
        Never mask a dimension once `ActionSelector`'s test has shown, on the warm-up's transitions, that it moves the
        TD target. The test runs after 256 updates, at each doubling of that, and last when the replay buffer is
        about to overwrite them. Without it, true dimensions get masked where one step hardly changes the value.
    invert_gradients
        Let an action that sits at a bound leave it at full speed. Without it, poor early critics can drive the
        actor so far into tanh's flat ends that no gradient brings it back.
    selector_hidden
        The widths of the selector's hidden layers.
    learning_rate
        Adam's, for the selector.

    Notes
    -----
    The paper's recipe, "ic-invase", is::

        TDRecipe(
            curriculum=Curriculum(penalty=(0.0, 0.1), proportion=(0.5, 0.0)),
            updates=40_000,
            draws=1,
            relative=False,
            protect=False,
            invert_gradients=False,
        )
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
