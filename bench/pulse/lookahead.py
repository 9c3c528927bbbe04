"""The pair search against a dense product, and agents on POPGym.  python -m bench.pulse.lookahead [PART …]"""

import time

import gymnasium as gym
import numpy as np
from popgym.envs import repeat_first, repeat_previous
from scipy.linalg import blas

import pulse
from bench.common import SEEDS, run_parts
from pulse._model.estimator import task_of
from pulse._search.candidates import Candidates

BLOCK_ROWS = 4_096
TRAINING_STEPS = 50_000
EPISODES = 100
TASKS = [
    repeat_previous.RepeatPreviousEasy,
    repeat_previous.RepeatPreviousMedium,
    repeat_previous.RepeatPreviousHard,
    repeat_first.RepeatFirstEasy,
]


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


def mean_return(agent: pulse.CRFAgent, env: gym.Env, seed: int) -> float:
    """These tasks' episodes have one length."""
    return pulse.evaluate(agent, env, EPISODES * env.max_episode_length, seed) * env.max_episode_length


def popgym() -> None:
    for task in TASKS:
        for seed in SEEDS[:3]:
            history = pulse.collect(task(), TRAINING_STEPS, seed)
            began = time.perf_counter()
            agent = pulse.CRFAgent(horizon=70, discount=0.0, lookahead=2, n_threads=1).fit(history)
            seconds = time.perf_counter() - began
            score = mean_return(agent, task(), 1_000 + seed)
            print(f"{task.__name__}, seed {seed}: {score:.3f}, {len(agent.features_)} features, {seconds:.1f} s")


if __name__ == "__main__":
    run_parts(__doc__, {"pairs": pairs, "popgym": popgym})
