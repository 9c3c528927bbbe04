"""What a rule set asks of its target."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np

from pulse._data.alphabet import Alphabet
from pulse._shards.outcomes import Outcome
from pulse._targets.terms import Terms


class Target(Outcome, Protocol):
    """A score is an intercept plus the weights of the rules that hold. There is one for each class."""

    @property
    def terms(self) -> Terms: ...

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Each row's probabilities, or its number."""
        ...

    def losses(self, scores: np.ndarray, rows: np.ndarray, classes: np.ndarray, values: Any) -> np.ndarray:
        """Of steps that have these rows of the scores, and these outcomes, as `read` gives them."""
        ...

    def base_rate(self, class_counts: np.ndarray) -> np.ndarray:
        """The intercepts of a model without rules."""
        ...

    def to_stored(self, channels: Sequence[Hashable]) -> tuple[dict[str, Any], dict[str, np.ndarray]]: ...

    @classmethod
    def from_stored(
        cls, stored: dict[str, Any], arrays: dict[str, np.ndarray], alphabets: Mapping[Hashable, Alphabet]
    ) -> Self: ...
