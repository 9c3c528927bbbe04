import numpy as np

ANY_OF: int
NONE_OF: int

class Shard:
    n_rows: int
    horizon: int
    n_atoms: int
    n_dense: int
    depth: np.ndarray
    def __init__(self, depth: np.ndarray, horizon: int, place: np.ndarray, n_dense: int) -> None: ...
    def add_dense(
        self, codes: np.ndarray, places: np.ndarray, first_row: int, rows: np.ndarray | None = None
    ) -> None: ...
    def finish(self) -> None: ...
    def set_rare(
        self, row_starts: np.ndarray, by_row: np.ndarray, atom_starts: np.ndarray, by_atom: np.ndarray
    ) -> None: ...
    def evaluate(self, starts: np.ndarray, slots: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...
    def fingerprint(self, starts: np.ndarray, slots: np.ndarray, among: np.ndarray, first_step: int) -> np.ndarray: ...
