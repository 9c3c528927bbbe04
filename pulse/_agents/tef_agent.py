"""What `CRFAgent` and `LinearQAgent` share: both discover temporally extended features (TEFs) by PULSE."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pulse._agents.base import Agent
from pulse._agents.experience import Experience
from pulse._agents.knowledge import AgentRule, Head
from pulse._agents.rich import as_channels
from pulse._agents.watch import Watch
from pulse._basis import Basis
from pulse._discovery import OnRound
from pulse._expansion import Expansion, Extension, check_expansion
from pulse._features import Conjunction, Feature
from pulse._limits import check_count

# These bound the cost of l1="auto".
MAX_ROUNDS = 12
MAX_ROUNDS_OF_A_TURN = 4  # of `learn`, whose next turn goes on from there
MAX_BEAM_WIDTH = 32


class TEFAgent(Agent):
    l1: float | str
    expansion: Expansion
    lookahead: int
    conditions: str | None = None

    def _check(self) -> None:
        super()._check()
        check_expansion(self.expansion)
        check_count("lookahead", self.lookahead, 1, 2)
        if self.conditions not in (None, "exact", "rich"):
            raise ValueError(f"conditions must be 'exact' or 'rich', not {self.conditions!r}.")

    def _offer_conditions(self, experience: Experience, earlier: list[Head]) -> None:
        used = dict.fromkeys(each for head in earlier for rule in head.rules for each in rule.conditions)
        rich = [each for each in used if each.lag is None]
        if self.conditions == "rich" or (self.conditions is None and (experience.is_a_turn or rich)):
            experience.add_rich_conditions(rich)

    def _max_rounds(self, experience: Experience) -> float:
        if self.l1 != "auto":
            return math.inf
        return MAX_ROUNDS_OF_A_TURN if experience.is_a_turn else MAX_ROUNDS


def reporting(watch: Watch, subject: str) -> OnRound:
    return lambda last: watch.report(f"{subject}: {last.n_features:,} features, objective {last.objective:.4f}")


def weights_of(rules: Iterable[AgentRule], unit: float = 1) -> dict[Feature, float]:
    """The rules as a search's features and weights, to start it from."""
    return {Feature(as_channels(rule.conditions), rule.outcome): rule.weight / unit for rule in rules}


@dataclass(frozen=True)
class InTime:
    """Offers nothing once the time is up, so a search ends with the best features that it has."""

    inner: Expansion
    watch: Watch

    def expand(self, kept: Sequence[Conjunction], basis: Basis) -> Iterable[Extension]:
        return () if self.watch.must_stop() else self.inner.expand(kept, basis)


@dataclass(frozen=True)
class WithEachAction:
    """Also tries each action with each condition. Where the right action names a cue, neither tells anything alone."""

    inner: Expansion
    actions: list[Conjunction]

    def expand(self, kept: Sequence[Conjunction], basis: Basis) -> Iterable[Extension]:
        return self.inner.expand(list(dict.fromkeys([*kept, *self.actions])), basis)
