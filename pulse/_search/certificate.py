"""What a search has proven about the conjunctions that it left out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Certificate:
    """What a fit has proven about the conjunctions that it left out.

    A model with a number for `l1` and with `certify` has one as `certificate_`. It says that no conjunction of up to
    `proven_order` conditions, within the horizon, would lower the objective. Printing it gives that in a sentence.

    Parameters
    ----------
    proven
        Whether all that was asked is proven: up to `max_order`, or if that is None, for any number of conditions.
    proven_order
        The number of conditions up to which the proof got within its time budget. 0 means that nothing is proven.
    max_order
        The model's `max_order`.
    n_scored
        The number of conjunctions whose gradient was computed. Bounds ruled out the others.
    seconds
        The time spent on the search for conjunctions, without the fits before and between. The clock is read between
        passes over the data, so the budget can be overrun by one pass.

    Notes
    -----
    The proof is about the objective on the training rows, up to the solver's tolerance. It covers exact values at
    exact lags, not rich conditions or scalars. A small `l1` leaves the bounds little to rule out. A fit that reaches
    `max_features` proves nothing.
    """

    proven: bool
    proven_order: int
    max_order: int | None
    n_scored: int
    seconds: float

    def __str__(self) -> str:
        kind = "single condition" if self.proven_order == 1 else f"conjunction of up to {self.proven_order} conditions"
        claim = f"no {kind} would improve the objective"
        if self.proven:
            return f"Proven: {claim if self.max_order else 'no conjunction of any order would improve the objective'}."
        if not self.proven_order:
            return "Nothing was proven within the time budget and max_features."
        return f"Proven: {claim}. Longer ones were not ruled out within the time budget."
