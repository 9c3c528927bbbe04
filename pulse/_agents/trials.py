"""Which model `learn` ends with. A plan can exploit a new model's errors, and only acting on it shows that."""

import math
from typing import NamedTuple

import numpy as np

from pulse._agents.knowledge import Knowledge

MIN_BLOCKS = 5  # fewer give no usable standard error
MIN_STANDARD_ERRORS = 3  # by which one model beats another. A dozen are compared, so some are ahead by luck


class Trial(NamedTuple):
    knowledge: Knowledge
    rewards: list[float]  # the mean of each block of steps in which the agent followed it

    def beats(self, other: "Trial") -> bool:
        variance = sum(np.var(each.rewards, ddof=1) / len(each.rewards) for each in (self, other))
        return bool(np.mean(self.rewards) - np.mean(other.rewards) > MIN_STANDARD_ERRORS * math.sqrt(variance))


def newest_unbeaten(trials: list[Trial]) -> Knowledge:
    tried = [trial for trial in trials if len(trial.rewards) >= MIN_BLOCKS]
    return next(trial.knowledge for trial in reversed(tried) if not any(other.beats(trial) for other in tried))
