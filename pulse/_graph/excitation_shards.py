"""One shard's part in the search for what sets off each kind of event. Each pass serves all targets."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pulse._conditions.vocabulary import Packed
from pulse._data.windows import first_rows
from pulse._shards.event_parts import EventPart
from swar._kernels.intervals import ALL


class Trigger(NamedTuple):
    """Events that may set others off, counted in bands of lags: band i runs from edges[i] up to edges[i + 1]."""

    node: str | None  # None if it makes no edge, and only allows for something
    atoms: np.ndarray
    edges: np.ndarray
    control: int | None = None  # for a channel's high or low readings: the number of the trigger for all its readings

    def counts(self, part: EventPart, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return part.shard.count_by_lag(self.atoms, steps, self.edges)

    def exposures(self, part: EventPart) -> np.ndarray:
        """Those counts, added over all steps but the ones that stray times add."""
        in_stretches = sum(each.exposure_by_lag(self.atoms, self.edges) for each in part.stretches)
        return part.shard.exposure_by_lag(self.atoms, self.edges) - in_stretches

    def steps_after(self, part: EventPart, lag: int) -> np.ndarray:
        """Those that see one of its events at just that lag."""
        clause = np.array([lag, lag, 1, ALL, False, len(self.atoms), *self.atoms], np.int64)
        return part.steps_of(Packed(np.array([0, len(clause)], np.int64), clause))


class Cause(NamedTuple):
    """Each event of a trigger raises the target's rate by one weight, while it is in these bands."""

    trigger: int
    first_band: int
    past_band: int

    def window(self, triggers: Sequence[Trigger]) -> Trigger:
        """Its trigger, with these bands as one."""
        trigger = triggers[self.trigger]
        return trigger._replace(edges=trigger.edges[[self.first_band, self.past_band]])


class Rates(NamedTuple):
    """One target's model."""

    causes: Sequence[Cause]
    weights: np.ndarray  # the base rate, and then one for each cause

    def at(self, triggers: Sequence[Trigger], part: EventPart, steps: np.ndarray) -> np.ndarray:
        rates = np.full(len(steps), self.weights[0])
        for cause, weight in zip(self.causes, self.weights[1:], strict=True):
            rows, counts = cause.window(triggers).counts(part, steps)
            rates[rows] += weight * counts[:, 0]
        return rates


class Occurrences(NamedTuple):
    """The steps at which each target occurs, and those that no target or a censored one counts."""

    of_targets: list[np.ndarray]
    first_steps: np.ndarray
    last_steps: np.ndarray

    def skipped(self, is_censored: bool) -> np.ndarray:
        return np.r_[self.first_steps, self.last_steps] if is_censored else self.first_steps


def find_occurrences(
    events: Sequence[Packed], are_censored: Sequence[bool], skips_first_steps: bool, part: EventPart
) -> Occurrences:
    first_steps = part.episode_starts if skips_first_steps else part.episode_starts[:0]
    last_steps = np.setdiff1d(part.outside_stretches(part.episode_ends), first_steps, assume_unique=True)
    occurrences = Occurrences([], first_steps, last_steps)
    for event, is_censored in zip(events, are_censored, strict=True):
        steps = np.setdiff1d(part.steps_of(event), occurrences.skipped(is_censored), assume_unique=True)
        occurrences.of_targets.append(part.outside_stretches(steps))
    return occurrences


def exposures(triggers: Sequence[Trigger], n_bands: int, part: EventPart, occurrences: Occurrences) -> np.ndarray:
    """2 x (1 + triggers) x bands: the triggers' counts, added over the steps that count.

    The first table is for most targets, and the second for censored ones. Each begins with the number of those steps.
    """
    totals = np.zeros((3, 1 + len(triggers), n_bands))
    n_steps = part.shard.n_steps - sum(each.stop - each.start for each in part.stretches)
    totals[:, 0, 0] = n_steps, len(occurrences.first_steps), len(occurrences.last_steps)
    for number, trigger in enumerate(triggers, start=1):
        at_first_steps = trigger.counts(part, occurrences.first_steps)[1].sum(axis=0)
        at_last_steps = trigger.counts(part, occurrences.last_steps)[1].sum(axis=0)
        totals[:, number, : len(trigger.edges) - 1] = trigger.exposures(part), at_first_steps, at_last_steps
    return totals[0] - totals[1:].cumsum(axis=0)


def distinct_rows(
    triggers: Sequence[Trigger], causes: Mapping[int, Sequence[Cause]], part: EventPart, occurrences: Occurrences
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each of these targets: the distinct rows of its causes' counts at its events, and how often each occurs."""
    found = []
    for target, of_target in causes.items():
        design = _design(triggers, of_target, part, occurrences.of_targets[target])
        # Rows are told apart by a hash. It is of whole numbers, which add up exactly in any order.
        multipliers = np.random.default_rng(0).integers(2**64, size=design.shape[1], dtype=np.uint64)
        rows = pd.factorize(design.astype(np.uint64) @ multipliers)[0]
        found.append((design[first_rows(rows)], np.bincount(rows)))
    return found


def window_sums(
    triggers: Sequence[Trigger], n_bands: int, models: Mapping[int, Rates], part: EventPart, occurrences: Occurrences
) -> np.ndarray:
    """targets x triggers x (1 + bands) x bands: the sums of counts / rate over the target's events, and of their
    products. Those of any run of bands follow from them."""
    sums = np.zeros((len(models), len(triggers), 1 + n_bands, n_bands))
    for of_target, (target, model) in zip(sums, models.items(), strict=True):
        steps = occurrences.of_targets[target]
        rates = model.at(triggers, part, steps)
        for of_trigger, trigger in zip(of_target, triggers, strict=True):
            rows, counts = trigger.counts(part, steps)
            counts /= rates[rows, None]
            width = counts.shape[1]
            of_trigger[0, :width] = counts.sum(axis=0)
            of_trigger[1 : 1 + width, :width] = counts.T @ counts
    return sums


def lag_sums(
    triggers: Sequence[Trigger],
    models: Mapping[int, Rates],
    wanted: Mapping[int, Sequence[Trigger]],
    part: EventPart,
    occurrences: Occurrences,
) -> np.ndarray:
    """The sums of counts / rate for each target's `wanted` triggers, which may have finer bands, end to end."""
    sums = [np.empty(0)]
    for target, of_target in wanted.items():
        steps = occurrences.of_targets[target]
        rates = models[target].at(triggers, part, steps)
        for trigger in of_target:
            rows, counts = trigger.counts(part, steps)
            sums.append(1 / rates[rows] @ counts)
    return np.concatenate(sums)


def _design(triggers: Sequence[Trigger], causes: Sequence[Cause], part: EventPart, steps: np.ndarray) -> np.ndarray:
    """steps x (1 + causes)."""
    design = np.zeros((len(steps), 1 + len(causes)))
    design[:, 0] = 1
    for column, cause in enumerate(causes, start=1):
        rows, counts = cause.window(triggers).counts(part, steps)
        design[rows, column] = counts[:, 0]
    return design
