"""Warns where a log cannot tell which dimensions matter, or how late they are."""

import warnings

import numpy as np

from swar._actions.evidence import Doubt, Finding
from swar._actions.trajectories import NONE, Trajectories

_MAX_LISTED = 10  # dimensions in a warning
_MIN_CHAINED_SHARE = 0.25  # of the transitions; episodes of two steps have half
_MESSAGES: dict[Doubt, str] = {
    "no effect in the log": (
        "No action dimension shows an effect in {n_transitions:,} transitions, so all {count} are kept. "
        "Log more steps of random actions, or lengthen the warm-up."
    ),
    "untested": (
        "Action dimensions {listed} are kept untested: in this log they hardly vary by themselves. "
        "Add independent noise to each dimension when logging."
    ),
    "follows the state": (
        "The log cannot tell whether action dimensions {listed} matter, or how late they act: they follow the state, "
        "as a policy's do. They are kept. Log random actions, or add more noise to each dimension."
    ),
    "too smooth": (
        "The log cannot tell how late action dimensions {listed} act: they change too smoothly. "
        "They count as prompt. Add independent noise to each step when logging."
    ),
}


def warn_of_doubts(findings: list[Finding], log: Trajectories, horizon: int, stacklevel: int) -> None:
    for doubt, message in _MESSAGES.items():
        dimensions = [dimension for dimension, finding in enumerate(findings) if finding.doubt == doubt]
        if dimensions:
            listed = ", ".join(map(str, dimensions[:_MAX_LISTED])) + " and more" * (len(dimensions) > _MAX_LISTED)
            text = message.format(listed=listed, count=len(dimensions), n_transitions=len(log))
            warnings.warn(text, stacklevel=stacklevel + 1)

    # If no transition follows another, there were no episodes, and there can be no delays.
    chained_share = np.mean(log.previous != NONE)
    if horizon and 0 < chained_share < _MIN_CHAINED_SHARE:
        warnings.warn(
            f"Only {chained_share:.1%} of the transitions follow another, so a late dimension may be dropped. "
            "Give whole episodes, or set horizon=0 if no dimension is late.",
            stacklevel=stacklevel + 1,
        )
