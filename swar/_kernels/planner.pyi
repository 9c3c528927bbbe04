import numpy as np

class MemoryGraph:
    n_nodes: int
    n_edges: int
    n_expanded: int
    most_edges: int
    memories: np.ndarray
    expanded: np.ndarray
    first_choice: np.ndarray
    likeliest_entry: np.ndarray
    def __init__(
        self,
        firsts: np.ndarray,
        gates: np.ndarray,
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
        least_chance: float,
        max_expanded: int,
        max_edges: int,
        n_added: int,
    ) -> None: ...
    def add(self, memory: np.ndarray) -> int: ...
    def expand(self, nodes: np.ndarray, max_expanded: int, max_edges: int) -> bool: ...
    def shrink(self, n_nodes: int, n_expanded: int) -> None: ...
    def action_values(self, nodes: np.ndarray, values: np.ndarray, discount: float) -> np.ndarray: ...
    def draw(self, nodes: np.ndarray, actions: np.ndarray, uniforms: np.ndarray) -> np.ndarray: ...
