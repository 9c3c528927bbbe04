"""The lengths of episodes, in a form that adds up over the consecutive parts of a log."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Lengths:
    """Of the pieces of episodes that lie in one part. They may count any of the steps, and so be 0."""

    total: int = 0
    longest: int = 0
    n_begun: int = 0  # episodes
    n_filled: int = 0  # pieces whose length is above 0
    head: int = 0  # of the piece that continues an earlier part's episode
    tail: int = 0  # of the last piece

    @classmethod
    def of(cls, lengths: np.ndarray, continues: bool) -> Self:
        head = int(lengths[0]) if continues else 0
        n_filled = int(np.count_nonzero(lengths))
        return cls(int(lengths.sum()), int(lengths.max()), len(lengths) - continues, n_filled, head, int(lengths[-1]))

    def __add__(self, later: "Lengths") -> "Lengths":
        return Lengths(
            total=self.total + later.total,
            longest=max(self.longest, later.longest, self.tail + later.head),
            n_begun=self.n_begun + later.n_begun,
            n_filled=self.n_filled + later.n_filled - (self.tail > 0 and later.head > 0),
            head=self.head if self.n_begun else self.head + later.head,
            tail=later.tail if later.n_begun else self.tail + later.tail,
        )
