"""What a search asks of a loss: the CRF's likelihood, the squared error or the Bellman error."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from scipy import sparse

from pulse._basis import Basis
from pulse._data.labels import Labels
from pulse._data.vocabulary import Slots
from pulse._features import Conjunction
from pulse._limits import MAX_LOOKAHEAD_BASIS
from pulse._search.settings import Settings
from pulse._search.vectors import RowVectors

Key = tuple[Slots, int]  # a feature: its conjunction and its outcome term


class Terms:
    """The outcomes that features put their weights on. Each picks some of the classes."""

    def __init__(self, outcomes: list[Conjunction], members: Sequence[tuple[int, ...]], n_classes: int) -> None:
        self.outcomes, self.n_classes = outcomes, n_classes
        self.numbers = {outcome: term for term, outcome in enumerate(outcomes)}
        starts, classes = np.cumsum([0, *map(len, members)]), [k for classes in members for k in classes]
        self.classes = sparse.csr_array(
            (np.ones(len(classes)), np.array(classes, int), starts), (len(outcomes), n_classes)
        )
        by_class = self.classes.tocsc()
        sizes = np.diff(by_class.indptr)
        self.of_class = np.full((n_classes, sizes.max()), -1, np.int32)
        self.of_class[np.arange(sizes.max()) < sizes[:, None]] = by_class.indices

    def __len__(self) -> int:
        return len(self.outcomes)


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

        `notes` are the loss's own, and are kept for it from one set of features to the next.
        """
        ...

    def strengths(self, x: np.ndarray) -> np.ndarray:
        """How much each feature matters, in nats."""
        ...


@dataclass(frozen=True)
class Problem(ABC):
    basis: Basis
    terms: Terms
    labels: Labels
    settings: Settings

    def __post_init__(self) -> None:
        if self.settings.lookahead == 2 and len(self.basis) > MAX_LOOKAHEAD_BASIS:
            raise ValueError(
                f"lookahead=2 tries all pairs of {len(self.basis):,} conditions; the limit is {MAX_LOOKAHEAD_BASIS:,}. "
                "Shorten the horizon, or use fewer columns."
            )

    @property
    def n_rows(self) -> int:
        return self.labels.n_rows

    @property
    def unit(self) -> float:
        """The size of the outcome that the loss takes as 1."""
        return 1

    def within(self, fold: int, inside: bool) -> Self:
        return replace(self, labels=self.labels.within(fold, inside))

    def but(self, **settings: Any) -> Self:
        return replace(self, settings=replace(self.settings, **settings))

    @abstractmethod
    def intercepts(self) -> np.ndarray:
        """x, before there is any feature."""

    @abstractmethod
    def loss(self, keys: Sequence[Key], ridge: float = 0) -> Loss: ...
