"""On a clock, an episode stops at its last event. So that step has an event by construction, as the first one has.

Counted, it would make events seem likelier wherever episodes end: at a great age, say. But an event that ends its
episode, as a fatal failure does, occurs nowhere else.
"""

from functools import partial

import numpy as np
from scipy import special

from pulse._conditions.vocabulary import Packed
from pulse._data.alphabet import MISSING
from pulse._features import Condition
from pulse._shards.encoded import EncodedLog
from pulse._shards.event_parts import EventPart
from pulse._shards.labels import Adjustment
from pulse._shards.outcomes import ShardLabels

MIN_ENDING_NATS = 5  # the evidence that an event ends episodes; chance gives as much in under one log of a hundred


def censoring(log: EncodedLog, event: Condition) -> Adjustment | None:
    """Leaves out each episode's last step, unless the event is commoner there than in the other steps with events."""
    if log.source.schema.step is None or log.source.n_episodes == 1:
        return None
    packed = log.vocabulary.pack([log.vocabulary.ids([event])])
    n_last, n_anywhere, n_episodes, n_busy_steps = log.workers.total(partial(_counts, packed), log.parts)
    expected = n_episodes * n_anywhere / n_busy_steps
    evidence = special.rel_entr([n_last, n_episodes - n_last], [expected, n_episodes - expected]).sum()
    ends_episodes = n_last > expected and evidence > MIN_ENDING_NATS
    return None if ends_episodes or n_last == n_anywhere else _without_last_steps


def _counts(event: Packed, part: EventPart) -> np.ndarray:
    steps = part.steps_of(event)
    return np.array([np.isin(part.episode_ends, steps).sum(), len(steps), len(part.episode_ends), part.n_busy_steps])


def _without_last_steps(part: EventPart, labels: ShardLabels) -> ShardLabels:
    return labels.relabelled(part.episode_ends, MISSING)
