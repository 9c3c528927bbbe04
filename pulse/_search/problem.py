"""What a search asks of a loss: the CRF's likelihood, the squared error or the Bellman error."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from pulse._conditions.vocabulary import Ids, Vocabulary
from pulse._limits import MAX_LOOKAHEAD_BASIS
from pulse._search.settings import Settings
from pulse._shards.labels import Labels
from pulse._shards.vectors import RowVectors
from pulse._targets.number import NumericTarget
from pulse._targets.terms import Terms

Key = tuple[Ids, int]  # a feature: its conjunction and its outcome term


class Loss(Protocol):
    """A sum over the rows, for a fixed set of features. x holds an intercept per class, then a weight per feature."""

    keys: list[Key]

    def value(self, x: np.ndarray) -> float: ...

    def solve(self, x: np.ndarray, penalty: np.ndarray, tolerance: float) -> tuple[np.ndarray, float]:
        """The best x under an L1 penalty on each weight, to `tolerance` standard errors, and its penalised value."""
        ...

    def gradients(self, x: np.ndarray, *, exact: bool) -> RowVectors:
        """Per row and term, the slope in a new feature's weight. Unless `exact`, like rows may share their mean."""
        ...

    def scores(self, x: np.ndarray) -> tuple[RowVectors, np.ndarray]:
        """Per row, each term's residual and then its variance, as `likeliest_terms` takes them; and the variances."""
        ...

    def eliminate(self, x: np.ndarray, costs: np.ndarray, notes: dict[Key, float]) -> tuple[np.ndarray, float]:
        """Refit, with zeros for the features that save fewer nats than they cost. Returns x and its loss in nats.

        `notes` are the loss's own, and are held for it from one set of features to the next.
        """
        ...

    def strengths(self, x: np.ndarray) -> np.ndarray:
        """How much each feature matters, in nats."""
        ...


@dataclass(frozen=True)
class Problem(ABC):
    """One search's data and settings. A subclass adds the loss."""

    labels: Labels
    basis: np.ndarray  # the sorted ids of the plain conditions that features may use
    terms: Terms
    settings: Settings
    n_targets: int = field(default=1, kw_only=True)  # of the searches that share one chance of a false feature
    max_beam_width: int | None = field(default=None, kw_only=True)  # where the log's size alone should not decide

    def __post_init__(self) -> None:
        if self.settings.lookahead == 2 and len(self.basis) > MAX_LOOKAHEAD_BASIS:
            raise ValueError(
                f"lookahead=2 tries all pairs of {len(self.basis):,} conditions; the limit is {MAX_LOOKAHEAD_BASIS:,}. "
                "Shorten the horizon, or use fewer columns."
            )

    @property
    def vocabulary(self) -> Vocabulary:
        return self.labels.encoded.vocabulary

    @property
    def n_rows(self) -> int:
        return self.labels.n_rows

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.labels.outcome, NumericTarget)

    @property
    def unit(self) -> float:
        """The size of the outcome that the loss takes as 1."""
        return 1

    def within(self, fold: int, inside: bool) -> Self:
        """The problem on one fold of its rows, or on the other folds."""
        return replace(self, labels=self.labels.within(fold, inside))

    def held_out(self, inside: bool) -> Self:
        """The problem on the fifth of the rows that a search leaves out at first, or on the rest."""
        return replace(self, labels=self.labels.held_out(inside))

    def but(self, **settings: Any) -> Self:
        """The problem with these settings changed."""
        return replace(self, settings=replace(self.settings, **settings))

    @abstractmethod
    def intercepts(self) -> np.ndarray:
        """x, before there is any feature."""

    @abstractmethod
    def loss(self, keys: Sequence[Key], ridge: float = 0) -> Loss: ...


class LastLoss:
    """Builds a loss, which takes a pass over the log, only when the features have changed."""

    def __init__(self, problem: Problem, ridge: float) -> None:
        self._problem = problem
        self._ridge = ridge
        self._loss: Loss | None = None

    def __call__(self, keys: list[Key]) -> Loss:
        if self._loss is None or keys != self._loss.keys:
            self._loss = None  # its memory is freed first
            self._loss = self._problem.loss(keys, self._ridge)
        return self._loss


@dataclass(frozen=True)
class Fit:
    """Features, and an x for them: an intercept per class, then a weight per feature."""

    keys: list[Key]
    x: np.ndarray

    @property
    def intercepts(self) -> np.ndarray:
        return self.x[: len(self.x) - len(self.keys)]

    @property
    def weights(self) -> np.ndarray:
        return self.x[len(self.x) - len(self.keys) :]

    def weights_by_key(self) -> dict[Key, float]:
        return dict(zip(self.keys, self.weights.tolist(), strict=True))

    def without_zeros(self) -> "Fit":
        nonzero = np.flatnonzero(self.weights)
        return Fit([self.keys[feature] for feature in nonzero], np.r_[self.intercepts, self.weights[nonzero]])
