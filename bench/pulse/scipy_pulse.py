"""The stated speed baseline: PULSE for a binary target as a careful SciPy user would write it.

It already screens candidates by their gradient, so a ratio against it measures the kernels alone.
Run it for its time and recall:  python -m bench.pulse.scipy_pulse STEPS
"""

import sys
import time

import numpy as np
from scipy import optimize, sparse, special

from pulse.datasets import PlantedRule, planted_log

Z = 5.0  # a feature enters when its gradient is this many standard errors from zero
NEW_PER_ROUND = 50


def lagged_indicators(codes: np.ndarray, symbols: int, horizon: int) -> sparse.csr_matrix:
    steps, channels = codes.shape
    slots = horizon * channels
    windows = np.lib.stride_tricks.sliding_window_view(codes.ravel(), slots)[::channels][: steps - horizon]
    columns = (windows + np.arange(slots, dtype=np.int32) * symbols).ravel()
    starts = np.arange(len(windows) + 1) * slots
    return sparse.csr_matrix((np.ones(len(columns), np.float32), columns, starts), (len(windows), slots * symbols))


def solve(rows: list[np.ndarray], y: np.ndarray, start: np.ndarray, penalty: np.ndarray):
    sizes = np.array([len(r) for r in rows])
    design = sparse.csc_matrix(
        (np.ones(sizes.sum()), np.concatenate(rows), np.r_[0, sizes.cumsum()]), (len(y), len(rows))
    )
    scale = np.sqrt(sizes * y.var())
    k = len(rows)

    def objective(parts):  # the weights' positive and negative parts make L1 a bound constraint
        logit = design @ ((parts[:k] - parts[k:]) / scale)
        gradient = design.T @ (special.expit(logit) - y)
        loss = (np.logaddexp(0, logit) - y * logit).sum() + penalty / scale @ (parts[:k] + parts[k:])
        return loss, np.r_[(penalty + gradient) / scale, (penalty - gradient) / scale]

    parts = np.r_[np.maximum(start, 0) * scale, np.maximum(-start, 0) * scale]
    parts = optimize.minimize(
        objective, parts, jac=True, method="L-BFGS-B", bounds=[(0, None)] * 2 * k, options={"ftol": 1e-11}
    ).x
    weights = (parts[:k] - parts[k:]) / scale
    return weights, special.expit(design @ weights)


def discover(codes: np.ndarray, target: np.ndarray, symbols: int, horizon: int) -> set[PlantedRule]:
    basis = lagged_indicators(codes, symbols, horizon)
    y = target[horizon:].astype(float)
    columns = basis.indices.reshape(len(y), -1)
    noise = Z * y.std()
    rows = {frozenset(): np.arange(len(y), dtype=np.int32)}
    weights = {frozenset(): 0.0}
    chance = np.full(len(y), y.mean())
    for _ in range(20):
        residual = (y - chance).astype(np.float32)
        candidates = []
        for parent in weights:
            gradient = residual[rows[parent]] @ basis[rows[parent]] if parent else residual @ basis
            score = np.abs(gradient) / (noise * np.sqrt(len(rows[parent]) / symbols))
            candidates += [(score[j], int(j), parent) for j in np.flatnonzero(score > 1) if j not in parent]
        before = len(weights)
        for _, j, parent in sorted(candidates, key=lambda c: -c[0])[:NEW_PER_ROUND]:
            child = parent | {j}
            if child not in weights:
                rows[child] = held = rows[parent][columns[rows[parent], j // symbols] == j]
                if abs(residual[held].sum()) > 1.02 * noise * np.sqrt(len(held)):
                    weights[child] = 0.0
        if len(weights) == before:
            break
        penalty = np.array([noise * np.sqrt(len(rows[f])) if f else 0.0 for f in weights])
        solved, chance = solve([rows[f] for f in weights], y, np.array(list(weights.values())), penalty)
        weights = {f: w for f, w in zip(weights, solved, strict=True) if w or not f}
    channels = codes.shape[1]
    return {
        frozenset((f"c{j // symbols % channels}", horizon - j // symbols // channels, j % symbols) for j in f)
        for f in weights
        if f
    }


if __name__ == "__main__":
    log = planted_log(int(sys.argv[1]))
    began = time.perf_counter()
    found = discover(log.codes, log.target, symbols=8, horizon=16)
    seconds = time.perf_counter() - began
    print(f"{seconds:.1f} s, {len(found)} features, {len(found & log.rules)} of {len(log.rules)} rules")
