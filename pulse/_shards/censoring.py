"""On a clock, an episode stops at its last event. So that step has an event by construction, as the first one has.

Counted, it would make events seem likelier wherever episodes end: at a great age, say. But an event that ends its
episode, as a fatal failure does, occurs nowhere else.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import special

from pulse._conditions.vocabulary import Packed
from pulse._data.alphabet import MISSING
from pulse._shards.encoded import EncodedLog
from pulse._shards.event_parts import EventPart
from pulse._shards.outcomes import ShardLabels

MIN_ENDING_NATS = 5  # the evidence that an event ends episodes; chance gives as much in under one log of a hundred


def are_censored(log: EncodedLog, events: Sequence[Packed]) -> list[bool]:
    """For each event, whether to leave out the last steps: unless it is commoner there than among all busy steps."""
    if log.source.schema.step is None or log.source.n_episodes == 1:
        return [False] * len(events)
    (n_episodes, n_busy_steps), *counts = log.workers.total(partial(_counts, events), log.parts)
    n_last, n_anywhere = np.transpose(counts)
    expected = n_episodes * n_anywhere / n_busy_steps
    evidence = special.rel_entr(n_last, expected) + special.rel_entr(n_episodes - n_last, n_episodes - expected)
    ends_episodes = ((n_last > expected) & (evidence > MIN_ENDING_NATS)) | (n_last == n_anywhere)
    return (~ends_episodes).tolist()


def without_last_steps(part: EventPart, labels: ShardLabels) -> ShardLabels:
    return labels.relabelled(part.episode_ends, MISSING)


def _counts(events: Sequence[Packed], part: EventPart) -> np.ndarray:
    """The last steps and all steps: of those that are busy, and then of those with each event."""
    of_events = [(np.isin(part.episode_ends, steps).sum(), len(steps)) for steps in map(part.steps_of, events)]
    return np.array([(len(part.episode_ends), part.n_busy_steps), *of_events])
