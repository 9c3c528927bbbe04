import numpy as np

class Planner:
    n_nodes: int
    def __init__(
        self,
        firsts: np.ndarray,
        action_masks: np.ndarray,
        head_starts: np.ndarray,
        head_finals: np.ndarray,
        intercepts: np.ndarray,
        entry_starts: np.ndarray,
        entry_class: np.ndarray,
        entry_weight: np.ndarray,
        class_masks: np.ndarray,
        class_reward: np.ndarray,
        class_ends: np.ndarray,
        softmax: bool,
        discount: float,
        max_nodes: int,
        least_chance: float,
        tolerance: float,
    ) -> None: ...
    def forget(self) -> None: ...
    def decide(self, memory: np.ndarray) -> int: ...
    def bounds(self, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
