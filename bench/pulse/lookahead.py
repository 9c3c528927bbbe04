"""The pair search against a dense product.  python -m bench.pulse.lookahead"""

import time

import numpy as np
from scipy.linalg import blas

import pulse
from pulse._model.estimator import task_of
from pulse._search.candidates import Candidates

BLOCK_ROWS = 4_096


def dense_gradients(inputs: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The upper triangle of inputs' diag(residuals) inputs, by BLAS's symmetric product in single precision."""
    total = np.zeros((inputs.shape[1],) * 2, np.float32, order="F")
    for sign in (1, -1):
        rows = np.flatnonzero(sign * residuals > 0)
        for some in np.array_split(rows, len(rows) // BLOCK_ROWS):
            scaled = inputs[some] * np.sqrt(sign * residuals[some, None], dtype=np.float32)
            total = blas.ssyrk(sign, scaled.T, beta=1, c=total, overwrite_c=True)
    return total


def pairs() -> None:
    """Every pair's gradient at the root, under the model that single steps have found."""
    log = pulse.datasets.planted_log(200_000)
    history = pulse.History(log.columns())
    model = pulse.CRF("y", 16, n_threads=1)
    began = time.perf_counter()
    model.fit(history)
    default = time.perf_counter() - began
    problem = task_of(model, history).problem()
    ids = problem.basis
    loss = problem.loss([(problem.vocabulary.ids(rule.conditions), 0) for rule in model.features_])
    x = np.r_[model.intercepts_, [rule.weight for rule in model.features_]]
    offers = {(condition,): ids[:position] for position, condition in enumerate(ids.tolist())}
    basis = pulse.Basis(history, 16)
    inputs = basis.evaluate([condition] for condition in basis).astype(bool).toarray()
    residuals = model.predict_proba(history)[:, 1] - log.target

    began = time.perf_counter()
    expected = dense_gradients(inputs, residuals)
    dense = time.perf_counter() - began
    print(f"{len(ids) * (len(ids) - 1) // 2:,} pairs on {len(history):,} steps. Dense product: {dense:.2f} s")
    for exact in (True, False):
        began = time.perf_counter()
        vectors = loss.gradients(x, exact=exact)
        tables = list(Candidates(problem).tables(offers, vectors))
        seconds = time.perf_counter() - began
        ours = np.concatenate([table[batch.added >= 0, 0] for batch, table in tables])
        error = np.abs(ours - expected.T[np.tril_indices(len(ids), -1)]).max()
        print(f"  pulse, {exact=}: {seconds:.2f} s, {dense / seconds:.1f}x, off by at most {error:.1g}", flush=True)
    began = time.perf_counter()
    pulse.CRF("y", 16, lookahead=2, n_threads=1).fit(history)
    print(f"A whole fit: {default:.2f} s, and {time.perf_counter() - began:.2f} s with lookahead=2")


if __name__ == "__main__":
    pairs()
