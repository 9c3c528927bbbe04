"""The witnesses of an edge in a graph, which claims more than a rule does."""

from collections.abc import Callable, Sequence

import numpy as np

from pulse._dependence.axes import Axis
from pulse._dependence.sums import Sums
from pulse._dependence.witnesses import Witnesses


class EdgeWitnesses(Witnesses):
    """A rule may use a channel as its calendar. An edge may not, or all nodes with one cycle would be joined.

    `estimate` turns the scores' own gains, with their signs, into the gains that dependence is to discount.
    """

    def __init__(self, sums: Sums, axes: Sequence[Axis], estimate: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__(sums, axes)
        self.gains = estimate(np.sign(self._rows.score) * self.gains)
        self._scales = [each._replace(between_share=np.zeros_like(each.between_share)) for each in self._scales]
