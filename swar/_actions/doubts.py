"""Warns where a log cannot tell which dimensions matter, or how late they are."""

import warnings

import numpy as np

from swar._actions.evidence import Doubt, Finding
from swar._actions.trajectories import NONE, Trajectories

_MAX_LISTED = 10  # dimensions in a warning
_MIN_CHAINED_SHARE = 0.45  # of the transitions; episodes of two steps have half
_MAX_NEAR_DISTANCE_SHARE = 0.25  # of the distance between unrelated observations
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
        "They get a delay of 0. Add independent noise to each step when logging."
    ),
}


def warn_of_doubts(findings: list[Finding], log: Trajectories, horizon: int, stacklevel: int) -> None:
    for doubt, message in _MESSAGES.items():
        dimensions = [dimension for dimension, finding in enumerate(findings) if finding.doubt == doubt]
        if dimensions:
            listed = ", ".join(map(str, dimensions[:_MAX_LISTED])) + " and more" * (len(dimensions) > _MAX_LISTED)
            text = message.format(listed=listed, count=len(dimensions), n_transitions=len(log))
            warnings.warn(text, stacklevel=stacklevel + 1)

    fault = _fault_in_episodes(log) if horizon else None
    if fault is not None:
        text = f"A late dimension may have been dropped: {fault}, or set horizon=0 if no dimension is late."
        warnings.warn(text, stacklevel=stacklevel + 1)


def _fault_in_episodes(log: Trajectories) -> str | None:
    """Transitions that have nothing to do with one another are no fault: without episodes there are no delays."""
    chained_share = np.mean(log.previous != NONE)
    if chained_share >= _MIN_CHAINED_SHARE or len(log) < 2:
        return None
    if chained_share > 0:
        return f"only {chained_share:.1%} of the transitions follow another. Give whole episodes"
    to_row_above = np.abs(log.observations - np.roll(log.next_observations, 1, axis=0))
    to_unrelated = np.abs(log.observations - np.roll(log.next_observations, len(log) // 2, axis=0))
    is_near = np.median(to_row_above, axis=0) < _MAX_NEAR_DISTANCE_SHARE * np.median(to_unrelated, axis=0)
    if is_near.mean() > 0.5:
        return "each observation is near the last row's next observation, but not equal. Give the same values in both"
    return None
