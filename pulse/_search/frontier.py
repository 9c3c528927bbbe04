"""The candidates that N+ offers beside a fit, and those that lie a step further."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pulse._conditions.vocabulary import Ids
from pulse._discovery import NPlus
from pulse._search.batches import Offers, extended
from pulse._search.problem import Fit
from pulse._search.translator import Translator


@dataclass(frozen=True)
class Frontier:
    offers: Offers
    fitted: list[Ids]  # the fit's conjunctions
    last_template: int  # the furthest way of looking back that N+ offers beside them
    n_plus: NPlus
    translator: Translator
    is_pairs: bool = False  # if so, it has too many parents to remember anything of each

    @classmethod
    def around(cls, fit: Fit, n_plus: NPlus, translator: Translator) -> Self:
        fitted = list(dict.fromkeys(ids for ids, _ in fit.keys))
        offers = translator.offers(n_plus([translator.conjunction(ids) for ids in fitted]))
        last_template = max(map(translator.vocabulary.last_template, offers.values()), default=0)
        return cls(offers, fitted, last_template, n_plus, translator)

    def beyond(self, parents: Sequence[Ids]) -> Offers:
        """What N+ would offer these conjunctions if they were fitted too, but at no lag that it holds back now."""
        conjunctions = [self.translator.conjunction(ids) for ids in [*self.fitted, *parents]]
        offers = self.translator.offers(self.n_plus(conjunctions))
        up_to = self.translator.vocabulary.up_to_template
        return {parent: up_to(offers[parent], self.last_template) for parent in parents if parent in offers}

    def pairs(self) -> Self:
        """The frontier for `lookahead=2`, in which every candidate is a parent. Each pair is scored only once."""
        origins: dict[Ids, list[tuple[np.ndarray, int]]] = {}
        for parent, siblings in self.offers.items():
            for position, condition in enumerate(siblings.tolist()):
                origins.setdefault(extended(parent, condition), []).append((siblings, position))
        pairs = {}
        for child, offered in self.beyond([child for child in origins if child not in self.offers]).items():
            n_needed = max(
                position if offered is siblings or np.array_equal(offered, siblings) else len(offered)
                for siblings, position in origins[child]
            )
            if n_needed:
                pairs[child] = offered[:n_needed]
        return replace(self, offers=pairs, is_pairs=True)
