"""What a search has proven about the conjunctions that it left out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Certificate:
    """No conjunction of up to `proven_order` conditions, within the horizon, would lower the objective."""

    proven: bool  # whether that is all that was asked: up to `max_order`, or with None, of any order
    proven_order: int
    max_order: int | None
    n_scored: int  # conjunctions whose gradient was computed. Bounds ruled out the others.
    seconds: float

    def __str__(self) -> str:
        kind = "single condition" if self.proven_order == 1 else f"conjunction of up to {self.proven_order} conditions"
        claim = f"no {kind} would improve the objective"
        if self.proven:
            return f"Proven: {claim if self.max_order else 'no conjunction of any order would improve the objective'}."
        if not self.proven_order:
            return "Nothing was proven within the time budget and max_features."
        return f"Proven: {claim}. Longer ones were not ruled out within the time budget."
