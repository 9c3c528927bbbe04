"""The two curricula of IC-INVASE."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor


@dataclass(frozen=True)
class Curriculum:
    """The penalty for selecting features, on IC-INVASE's schedule.

    The penalty is `λ · mean|p − p_r|`: it pulls the selection probabilities p towards a proportion p_r. By default λ
    rises and p_r falls during training, so the selector tries many features before it has to drop any. Equal ends
    switch a schedule off, and plain INVASE is `Curriculum(penalty=(λ, λ), proportion=(0, 0))`.

    Parameters
    ----------
    penalty
        The first and the last value of λ, from 0 up.
    proportion
        The first and the last value of p_r, from 0 to 1.

    Examples
    --------
    >>> import swar
    >>> swar.Curriculum(penalty=(0.0, 0.3), proportion=(0.5, 0.0)).at(0.5)
    (0.15, 0.25)
    """

    penalty: tuple[float, float] = (0.0, 0.3)
    proportion: tuple[float, float] = (0.5, 0.0)

    def __post_init__(self) -> None:
        if not all(0 <= value < float("inf") for value in self.penalty):
            raise ValueError(f"The penalty must be finite and not negative, but it is {self.penalty}.")
        if not all(0 <= value <= 1 for value in self.proportion):
            raise ValueError(f"The proportion must lie between 0 and 1, but it is {self.proportion}.")

    def at(self, progress: float) -> tuple[float, float]:
        """Give λ and p_r at some point of training.

        Parameters
        ----------
        progress
            The share of training that is done. Both values move linearly from 0 to 1, and then stay.

        Returns
        -------
        penalty : float
            λ.
        proportion : float
            p_r.
        """
        return self._interpolate(min(max(progress, 0.0), 1.0))

    def loss(self, probabilities: Tensor, progress: float | Tensor, costs: Tensor | None = None) -> Tensor:
        """Give the penalty to add to the selector's loss.

        Parameters
        ----------
        probabilities
            The selection probabilities p, of shape (rows, features).
        progress
            The share of training that is done. Inside a CUDA graph, give it as a tensor on the device.
        costs
            A factor for each feature, to make some dearer than others. None means 1 for all.

        Returns
        -------
        Tensor
            The scalar `λ · mean(costs · |p − p_r|)`.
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
