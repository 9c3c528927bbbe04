"""What a fit has found out about each action dimension."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from swar._actions.delays import DROPPED, MAX_HORIZON
from swar._actions.effects import MIN_SURE_SCORE, Effects
from swar._io.damage import optional, require, require_fields

Doubt = Literal["", "no effect in the log", "untested", "follows the state", "too smooth"]

_NEAR_SCORES = (0.75, 1.5)  # under random actions, useless dimensions score up to about 0.7
_MIN_LISTED_SHARE = 0.1  # of a dimension's strongest effect, for another outcome to be named
_MAX_LISTED_OUTCOMES = 3
_MAX_MISSED_STRENGTH = 0.01  # under a policy, a dimension is dropped only if an effect this strong would have shown
_MIN_SURE_STRENGTH = 0.05  # a useless dimension that follows the state seems to have less


@dataclass(frozen=True)
class Finding:
    """On one dimension. `strength` and `score` are None where nothing was measured."""

    delay: int
    strength: float | None = None
    moves: str = ""
    score: float | None = None
    doubt: Doubt = ""  # why the log cannot tell

    @property
    def is_kept(self) -> bool:
        return self.delay != DROPPED

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Finding":
        number = optional(float)
        require_fields(stored, delay=range(DROPPED, MAX_HORIZON + 1), strength=number, moves=str, score=number)
        require(stored["doubt"] in get_args(Doubt), f"{stored['doubt']!r:.60} is no doubt about a dimension")
        return cls(**stored)


def findings_from(effects: Effects, outcome_names: list[str]) -> list[Finding]:
    innovations = effects.innovations
    findings = []
    for dimension, shares in enumerate(effects.shares.cpu().numpy()):
        delay = int(effects.delays[dimension])
        score = float(effects.scores[dimension])
        may_hide = delay == DROPPED and effects.weakest_visible[dimension] > _MAX_MISSED_STRENGTH
        if not innovations.is_testable[dimension] or (may_hide and innovations.follows_state[dimension]):
            findings.append(Finding(0, doubt="untested"))
            continue
        strength = min(float(shares.max()), 1.0)
        is_weak = score < MIN_SURE_SCORE or strength < _MIN_SURE_STRENGTH
        has_other_lag = effects.residual_scores[dimension] > MIN_SURE_SCORE  # which may be the true one
        doubt: Doubt = ""
        if delay != DROPPED and innovations.follows_state[dimension] and (is_weak or has_other_lag):
            doubt = "follows the state"
        elif delay != DROPPED and innovations.is_too_smooth[dimension]:
            doubt = "too smooth"
        findings.append(Finding(delay, strength, _moved(shares, outcome_names), score, doubt))
    return findings


def findings_of_mask(support: np.ndarray) -> list[Finding]:
    """Where only the mask is known."""
    return [Finding(0 if is_kept else DROPPED) for is_kept in support]


def as_table(findings: list[Finding]) -> pd.DataFrame:
    table = pd.DataFrame(map(vars, findings)).astype({"strength": float, "score": float}).rename_axis("dimension")
    table.insert(0, "kept", table["delay"] != DROPPED)
    table.insert(table.shape[1] - 1, "near_threshold", table["score"].between(*_NEAR_SCORES))
    return table


def _moved(shares: np.ndarray, names: list[str]) -> str:
    """The outcomes that a dimension moves, strongest first."""
    order = np.argsort(-shares, kind="stable")
    moved = [names[index] for index in order if shares[index] > _MIN_LISTED_SHARE * shares.max()]
    listed = ", ".join(moved[:_MAX_LISTED_OUTCOMES])
    return listed if len(moved) <= _MAX_LISTED_OUTCOMES else f"{listed} and {len(moved) - _MAX_LISTED_OUTCOMES} more"
