"""The settings of a discovery, checked."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from pulse._conditions.predicate import KINDS, Predicate
from pulse._data.scalars import WindowFunction
from pulse._data.timescale import EPISODE, Horizon, as_duration
from pulse._limits import MAX_BINS, MAX_FEATURES, MAX_HORIZON, MAX_ORDER, MAX_QUIET_STEPS, check_count, check_l1
from swar._io.names import as_names

Names = str | Sequence[Hashable]
L1 = float | Literal["significant", "cv"]
Conditions = Literal["exact", "rich"]
Scalars = str | WindowFunction | Sequence[Hashable | WindowFunction]


@dataclass(frozen=True)
class Settings:
    horizon: Horizon
    given: Names = ()
    l1: L1 = "significant"
    lookahead: int = 1
    bins: int = 5
    max_features: int = MAX_FEATURES
    max_order: int | None = None
    certify: float | None = None
    windows: bool = False
    thresholds: bool = False
    scalars: Scalars = ()
    conditions: Conditions | None = None
    exclude: Names = ()
    n_threads: int | None = None
    client: Any = None
    within: Horizon | None = None
    lead: Horizon | None = None

    def __post_init__(self) -> None:
        for name in ("given", "scalars", "exclude"):
            if isinstance(names := getattr(self, name), Iterator):  # it would be empty when read again
                raise TypeError(f"{name} must be a name or a list, not {names!r}.")
        check_l1(self.l1, "significant", "cv")
        if as_duration(self.horizon) is None:
            check_count("horizon", self.horizon, 0 if as_names(self.given) else 1, MAX_HORIZON)
        check_count("lookahead", self.lookahead, 1, 2)
        check_count("bins", self.bins, 2, MAX_BINS)
        check_count("max_features", self.max_features, 1, MAX_FEATURES)
        if self.max_order is not None:
            check_count("max_order", self.max_order, 1, MAX_ORDER)
        for name in ("windows", "thresholds"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if self.conditions not in (None, "exact", "rich"):
            raise ValueError(f"conditions must be 'exact' or 'rich', not {self.conditions!r}.")
        if any(callable(scalar) for scalar in as_names(self.scalars)):
            raise TypeError(
                "Name the channels that a function reads: scalars=[pulse.WindowFunction(function, channels)]."
            )
        if self.client is not None and not hasattr(self.client, "wait_for_workers"):
            raise TypeError(f"client must be a distributed.Client, not {self.client!r}.")
        if self.certify is not None:
            self._check_certify()
        if self.within is not None:
            self._check_forecast()
        elif self.lead:
            raise ValueError("lead is the gap before a forecast's span. Give that span too, with --within (within=).")

    @property
    def is_forecast(self) -> bool:
        return self.within is not None

    @property
    def is_rich(self) -> bool:
        if self.conditions is None:
            return self.is_forecast or as_duration(self.horizon) is not None
        return self.conditions == "rich"

    @property
    def with_windows(self) -> bool:
        return self.windows or self.is_rich

    @property
    def with_thresholds(self) -> bool:
        return self.thresholds or self.is_rich

    @property
    def kinds(self) -> list[type[Predicate]]:
        """The kinds of condition that the search tries beyond the basis."""
        return [kind for kind in KINDS if self.is_rich or (kind.SETTING and getattr(self, kind.SETTING))]

    def _check_forecast(self) -> None:
        if self.within != EPISODE and as_duration(self.within, "within, unless it is 'episode',") is None:
            check_count("within", self.within, 1, MAX_QUIET_STEPS)
        if self.lead and as_duration(self.lead, "lead") is None:
            check_count("lead", self.lead, 0, MAX_QUIET_STEPS)
        if as_names(self.given):
            raise ValueError("A forecast has seen all of its own step, and none of the next. Leave out given.")
        if as_names(self.scalars):
            raise ValueError("A forecast takes no scalars. Leave them out: its conditions cut numbers at thresholds.")

    def _check_certify(self) -> None:
        if isinstance(self.certify, bool) or not isinstance(self.certify, Real) or not self.certify > 0:
            raise ValueError(f"certify is a time budget in seconds, above 0, not {self.certify!r}.")
        if isinstance(self.l1, str):
            raise ValueError(f"A certificate is for the L1 objective: give l1 as a number, not {self.l1!r}.")
        if self.kinds or as_names(self.scalars):
            raise ValueError(
                "A certificate covers plain conditions only: leave out windows, thresholds and scalars, "
                "and with a duration or within, set conditions='exact'."
            )
