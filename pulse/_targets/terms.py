"""The outcomes that features put their weights on."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from pulse._features import Conjunction


class Terms:
    """Each term picks some of the classes. `classes` is terms x classes; `of_class` lists a class's terms, then -1s."""

    def __init__(self, outcomes: list[Conjunction], members: Sequence[tuple[int, ...]], n_classes: int) -> None:
        self.outcomes = outcomes
        self.n_classes = n_classes
        self.numbers = {outcome: term for term, outcome in enumerate(outcomes)}
        starts = np.cumsum([0, *map(len, members)])
        classes = np.array([member for of_term in members for member in of_term], int)
        self.classes = sparse.csr_array((np.ones(len(classes)), classes, starts), (len(outcomes), n_classes))
        by_class = self.classes.tocsc()
        sizes = np.diff(by_class.indptr)
        self.of_class = np.full((n_classes, sizes.max()), -1, np.int32)
        self.of_class[np.arange(sizes.max()) < sizes[:, None]] = by_class.indices

    def __len__(self) -> int:
        return len(self.outcomes)
