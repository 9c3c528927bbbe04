import numpy as np

ALL: int
FIRST: int
LAST: int
FOREVER: int

class EventShard:
    n_steps: int
    n_atoms: int
    n_events: int
    def __init__(
        self,
        n_steps: int,
        time: np.ndarray,
        atom: np.ndarray,
        episode: np.ndarray,
        episode_end: np.ndarray,
        channel_starts: np.ndarray,
        channel_of_atom: np.ndarray,
        now: np.ndarray | None = None,
        step: np.ndarray | None = None,
    ) -> None: ...
    def evaluate(self, starts: np.ndarray, items: np.ndarray) -> list[np.ndarray]: ...
    def count_by_lag(
        self, atoms: np.ndarray, steps: np.ndarray, edges: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]: ...
    def exposure_by_lag(self, atoms: np.ndarray, edges: np.ndarray) -> np.ndarray: ...
    def recency_levels(
        self, atoms: np.ndarray, steps: np.ndarray, nearest: int, nth: int, ends: np.ndarray
    ) -> np.ndarray: ...
    def outermost_atoms(self, channel: int, steps: np.ndarray, nearest: int, among: int) -> np.ndarray: ...
    def fingerprint(self, starts: np.ndarray, items: np.ndarray, among: np.ndarray, first_step: int) -> np.ndarray: ...
