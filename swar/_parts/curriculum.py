"""The two curricula of IC-INVASE."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class Curriculum:
    """The sparsity term λ·mean|p − p_r|, in which λ and p_r each move linearly from a first value to a last.

    `penalty` is λ and `proportion` is p_r. Equal ends switch a curriculum off; plain INVASE is
    `Curriculum(penalty=(λ, λ), proportion=(0, 0))`.
    """

    penalty: tuple[float, float] = (0.0, 0.3)
    proportion: tuple[float, float] = (0.5, 0.0)

    def __post_init__(self) -> None:
        if not all(0 <= value < float("inf") for value in self.penalty):
            raise ValueError(f"The penalty must be finite and not negative, but it is {self.penalty}.")
        if not all(0 <= value <= 1 for value in self.proportion):
            raise ValueError(f"The proportion must lie between 0 and 1, but it is {self.proportion}.")

    def at(self, progress: float) -> tuple[float, float]:
        """λ and p_r when the share `progress` of training is done. Past 1 they keep their last values."""
        return self._interpolate(min(max(progress, 0.0), 1.0))

    def loss(self, probabilities: Tensor, progress: float | Tensor, costs: Tensor | None = None) -> Tensor:
        """The term to add to the selector's loss. `costs` weighs the features against one another.

        Inside a CUDA graph, give `progress` as a tensor on the device.
        """
        if isinstance(progress, Tensor):
            penalty, proportion = self._interpolate(progress.clamp(0, 1))
        else:
            penalty, proportion = self.at(progress)
        distances = (probabilities - proportion).abs()
        return penalty * (distances if costs is None else distances * costs).mean()

    def _interpolate(self, progress: Any) -> tuple[Any, Any]:
        penalty, proportion = (first + (last - first) * progress for first, last in (self.penalty, self.proportion))
        return penalty, proportion
