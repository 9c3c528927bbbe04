"""Forward selection: a rule at a time, each chosen for what the ones before it leave."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pulse._data.folds import N_FOLDS
from pulse._forward.growing import Candidate, Grower
from pulse._forward.residuals import Residuals
from pulse._forward.sample import Sample
from pulse._forward.table import Cuts, LevelTable
from pulse._forward.weights import SampleFit
from pulse._search.costs import FALSE_ALARM_RATE

WEAK_RIDGE = 30  # of a rule without evidence. It is a normal prior on the weight, with a deviation of about 0.2
N_PARENTS = 6  # parts of earlier rules that each step tries to extend
PRIOR_USES = 5  # a ladder costs less once rules use it. Their uses outweigh the prior after so many


@dataclass(frozen=True)
class Space:
    """What a path chooses among."""

    table: LevelTable
    sample: Sample
    class_numbers: list[int]  # the classes that rules may speak of
    n_classes: int
    max_rules: int
    max_order: int
    own_past: np.ndarray  # per ladder, whether it is about the target's own events

    def folds(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each fold's number and rows, the last first. A fold is passed over if the others leave nothing to learn."""
        for fold in reversed(range(N_FOLDS)):
            is_inside = self.sample.folds == fold
            if is_inside.any() and len(np.unique(self.sample.classes[~is_inside])) >= min(self.n_classes, 2):
                yield fold, is_inside


class Chosen(NamedTuple):
    rule: Candidate
    is_strong: bool  # whether it was worth its whole cost
    rows: bytes  # where it holds, as bits, which are the same for its complement


class Rules(NamedTuple):
    chosen: list[Chosen]
    fit: SampleFit  # with a weight for each


class Path:
    """The rules that were chosen so far, in order, with their fit on the rows that are not held out."""

    def __init__(self, space: Space, is_held_out: np.ndarray | bool = False, seed: int = 0) -> None:
        self._space = space
        self._base_cost = math.log(len(space.class_numbers) / FALSE_ALARM_RATE)  # what any rule pays on top
        self._last_merits = dict.fromkeys(space.class_numbers, math.inf)
        self._rng = np.random.default_rng(seed)
        self.fit = SampleFit(
            space.sample, np.where(is_held_out, 0, space.sample.weights), space.n_classes, space.max_rules
        )
        self.chosen: list[Chosen] = []

    @property
    def rules(self) -> Rules:
        return Rules(self.chosen, self.fit)

    def start_from(self, other: "Path") -> None:
        """Takes over the rules of a path whose table has the same ladders."""
        design = [self._space.table.holds(each.rule.cuts) for each in other.chosen]
        self.chosen = [each._replace(rows=_packed(holds)) for each, holds in zip(other.chosen, design, strict=True)]
        self.fit.start_from(other.fit, design)

    def add_strong_rules(self) -> None:
        """Adds rules for each class in turn, until its best candidate is weak."""
        for class_number in self._space.class_numbers:
            for _ in range(self._space.max_rules):
                rule = self._best(class_number)
                if not (rule and self._is_strong(rule) and self._add(rule)):
                    break

    def add_any_rules(self, n_steps: int, usable: np.ndarray | bool = True) -> None:
        """Tries so many times to add a rule on the `usable` ladders, strong or weak.

        Each is for the class whose last rule was the best, so a step scans only one class.
        """
        for _ in range(n_steps):
            rule = self._best(max(self._last_merits, key=self._last_merits.__getitem__), usable)
            if rule:
                self._add(rule)

    def revise_strong_rules(self) -> None:
        """An early rule did the work of several. Each is grown again beside all the later ones."""
        for old in [each for each in self.chosen if each.is_strong]:
            self._remove(self.chosen.index(old))
            self._add(self._grower(old.rule.class_number).improved(old.rule.cuts))

    def drop_weak_rules(self) -> None:
        for number in reversed(range(len(self.chosen))):
            if not self.chosen[number].is_strong:
                self._remove(number)

    def _best(self, class_number: int, usable: np.ndarray | bool = True) -> Candidate | None:
        if len(self.chosen) == self._space.max_rules:
            return None
        rule = self._grower(class_number, usable).best(self._parents() if usable is True else [])
        self._last_merits[class_number] = rule.merit if rule else -math.inf
        return rule

    def _is_strong(self, rule: Candidate) -> bool:
        return rule.evidence > rule.cost + self._base_cost

    def _add(self, rule: Candidate) -> bool:
        """Adds a rule, and tells whether it is new. If it is there already, its weight was shrunk too far."""
        holds = self._space.table.holds(rule.cuts)
        if holds.all() or not holds.any():  # where nothing is left to explain, rounding errors can choose it
            return False
        rows = _packed(holds)
        for number, each in enumerate(self.chosen):
            if (each.rows, each.rule.class_number) == (rows, rule.class_number):
                self.fit.scale_ridges(number, 1 / 2)
                return False
        is_strong = self._is_strong(rule)
        self.chosen.append(Chosen(rule, is_strong, rows))
        self.fit.add(holds, rule.class_number, self._ridge(rule))
        return True

    def _ridge(self, rule: Candidate) -> float:
        """For each witness, it falls from WEAK_RIDGE to 1 as the evidence grows to that of a strong rule."""
        share_of_proof = min(rule.evidence / (rule.cost + self._base_cost), 1)
        return rule.rows_per_witness * WEAK_RIDGE ** (1 - share_of_proof**2)

    def _remove(self, number: int) -> None:
        del self.chosen[number]
        self.fit.remove(number)

    def _parents(self) -> list[Cuts]:
        """Conditions and pairs that rules have. Those that many have are drawn most."""
        sizes = range(1, min(3, self._space.max_order))
        uses = Counter(
            part for each in self.chosen for size in sizes for part in combinations(sorted(each.rule.cuts), size)
        )
        parts = list(uses)
        if len(parts) <= N_PARENTS:
            return parts
        odds = np.square(list(uses.values()))
        return [parts[each] for each in self._rng.choice(len(parts), N_PARENTS, replace=False, p=odds / odds.sum())]

    def _grower(self, class_number: int, usable: np.ndarray | bool = True) -> Grower:
        space = self._space
        table = space.table
        uses = np.bincount([cut.ladder for each in self.chosen for cut in each.rule.cuts], minlength=len(table.ladders))
        chances = (uses + PRIOR_USES * table.priors) / (uses.sum() + PRIOR_USES)
        return Grower(
            table,
            Residuals(space.sample, self.fit, class_number),
            np.where(usable, table.cut_costs - np.log(chances), np.inf),
            space.max_order,
        )


def _packed(holds: np.ndarray) -> bytes:
    return np.packbits(holds ^ holds[0]).tobytes()
