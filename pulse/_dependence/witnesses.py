"""From a contrast's sums to the evidence that is left once dependent rows count as fewer witnesses."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from pulse._dependence.axes import Axis
from pulse._dependence.scales import Rows, Scales, scales_along
from pulse._dependence.sums import Sums

CONFIDENCE = 0.95
NEGLIGIBLE_FACTOR = 1.25  # on the evidence needed: on independent rows, the estimate's own noise gives as much
# Of a feature's variance: with so much along an axis that repeats, it is that cycle and no mere companion.
MIN_CALENDAR_SHARE = 0.99
MIN_COARSE_CALENDAR_SHARE = 0.9  # where an age's blocks are several steps wide, and so miss a part of it
STRAY_ROWS = 2  # may be out of phase too, since a lag reaches before the log's first rows
MIN_CALENDAR_ROWS = 20  # fewer may share a phase by chance
# A feature that seldom departs from its phase was not picked for those departures, so they need less evidence.
FEW_DEPARTURES = 0.25  # as a share of its variance
MIN_NATS_WITHIN_PHASES = 4  # however few they are
MIN_EXACT_SHARE = 0.9  # of the squared errors on its parent's rows, which an exact feature explains
MIN_COMPARED_EPISODES = 5  # fewer say too little of how an effect varies among them


class Witnesses:
    """The evidence for some contrasts. Each method gives a number for each of them."""

    def __init__(self, sums: Sums, axes: Sequence[Axis]) -> None:
        self._axes = axes
        self._rows = Rows.of(sums)
        self._blocks = list(zip(axes, sums.parent_by_block, sums.feature_by_block, strict=True))
        self._scales = [scales_along(axis, self._rows, parent, feature) for axis, parent, feature in self._blocks]

    @cached_property
    def gains(self) -> np.ndarray:
        """The nats that independent rows would give. Both estimates err low: Bennett's bound, and the normal one."""
        return np.maximum(bennett_nats(np.abs(self._rows.score), self._rows.information), self.normal_gains)

    @property
    def normal_gains(self) -> np.ndarray:
        """The nats by a normal test, at the variance of the feature's own rows, which a numeric target needs."""
        return self._rows.score**2 / (2 * self._rows.variance)

    @property
    def are_exact(self) -> np.ndarray:
        """Whether the feature leaves next to none of the errors on its parent's rows."""
        return self._rows.explained_share > MIN_EXACT_SHARE

    @property
    def signs(self) -> np.ndarray:
        """The signs of the weights that the features would get."""
        return np.sign(self._rows.score)

    @cached_property
    def are_calendars(self) -> np.ndarray:
        """Axes x contrasts: whether the axis repeats and all but fixes the feature, as it does a column of weekdays."""
        pairs = zip(self._axes, self._scales, strict=True)
        slack = STRAY_ROWS / np.maximum(self._rows.n_rows, 1)
        are_fixed = np.array([scales.between_share + slack > _min_calendar_share(axis) for axis, scales in pairs])
        are_cycles = np.array([axis.kind == "cycle" for axis in self._axes])
        are_fixed[are_cycles] = are_fixed[are_cycles].any(axis=0)  # the others may be parts of that one
        return are_fixed & (self._rows.n_rows >= MIN_CALENDAR_ROWS)

    def withstand(
        self, costs: np.ndarray, gains: np.ndarray, are_excused: np.ndarray, lone_costs: np.ndarray
    ) -> np.ndarray:
        """Whether dependence leaves it standing, if it is worth its cost on independent rows.

        Along an axis, either all scales together give the evidence, or the finer ones do alone. So a cause that
        shares a drift or a cycle with its target still shows, wherever it departs from that. `are_excused` is
        axes x contrasts, and spares the test along an axis. Within the phases of an axis that repeats, it need
        only be worth its `lone_costs`.
        """
        stands = np.ones(len(costs), bool)
        over_cycles = stands.copy()
        within_phases = stands.copy()
        for axis, scales, is_excused in zip(self._axes, self._scales, are_excused, strict=True):
            needed = self._inflation(scales) * _nats_needed(costs, scales.freedom[:, -1])
            on_all_scales = needed <= np.maximum(gains, NEGLIGIBLE_FACTOR * costs)
            if axis.repeats:  # a smooth cycle shows on every scale, and one cycle hides another
                # Some lag fits any phase, so a few phases prove nothing, however well they fit. Each is half a nat.
                over_cycles &= (on_all_scales & (scales.freedom[:, -1] > 2 * lone_costs)) | is_excused
                share_of_cost = np.minimum((1 - scales.between_share) / FEW_DEPARTURES, 1)
                bars = np.maximum(lone_costs * share_of_cost, MIN_NATS_WITHIN_PHASES)
                within_phases &= self._stands_up_to_each_scale(axis, scales, bars)[:, 0] | is_excused
            else:
                stands &= on_all_scales | self._stands_up_to_each_scale(axis, scales, costs).any(axis=1) | is_excused
        return stands & (over_cycles | within_phases)

    @property
    def spreads(self) -> np.ndarray:
        """Half the width of an interval for the feature's weight, in the standard errors of independent rows."""
        quantile = (1 + CONFIDENCE) / 2
        spreads = [stdtrit(each.freedom[:, -1], quantile) * np.sqrt(self._inflation(each)) for each in self._scales]
        return np.maximum(np.where(self.are_calendars, 0, spreads).max(axis=0), self._spread_among_episodes(quantile))

    def _spread_among_episodes(self, quantile: float) -> np.ndarray | float:
        """As `spreads`, from the usual cluster-robust error. The effect itself may differ among episodes."""
        for axis, parent, feature in self._blocks:
            if axis.kind == "episodes":
                scores = feature.error - self._rows.mean[:, None] * parent.error
                n_episodes = np.count_nonzero(feature.variance, axis=1).clip(2)
                variance = np.square(scores).sum(axis=1) * n_episodes / (n_episodes - 1)
                spread = stdtrit(n_episodes - 1, quantile) * np.sqrt(variance / self._rows.variance)
                return spread * (n_episodes >= MIN_COMPARED_EPISODES)
        return 0

    def _inflation(self, scales: Scales) -> np.ndarray:
        """How many rows count as one witness."""
        return np.maximum(scales.variance[:, -1] / self._rows.variance, 1)

    def _stands_up_to_each_scale(self, axis: Axis, scales: Scales, costs: np.ndarray) -> np.ndarray:
        """Contrasts x scales: whether that scale and the finer ones alone give evidence that is worth the cost."""
        variance = scales.variance
        if axis.spans_episodes:  # what lies within its blocks may still drift
            variance = variance + variance[:, :1] * (self._inflation(self._scales[0]) - 1)[:, None]
        score = np.maximum(scales.score * self.signs[:, None], 0)
        return score**2 / (2 * variance) > _nats_needed(costs[:, None], scales.freedom)


def bennett_nats(scores: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Bennett's bound on how unlikely these scores are by chance. Unlike the normal one, it holds for rare events."""
    return (variances + scores) * np.log1p(scores / variances) - scores


def _min_calendar_share(axis: Axis) -> float:
    if not axis.repeats:
        return np.inf
    return MIN_COARSE_CALENDAR_SHARE if axis.kind == "age" and axis.width > 1 else MIN_CALENDAR_SHARE


def _nats_needed(costs: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Half the square of Student's t at which chance is as unlikely as it is to save that cost."""
    return freedom / 2 * np.expm1(np.minimum(2 * costs / freedom, 100))
