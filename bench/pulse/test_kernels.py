"""Each Cython kernel on the standard workload, on each SIMD path.  pytest bench/pulse"""

import numpy as np
import pytest

import pulse
from pulse._model.estimator import task_of
from pulse._search.candidates import Candidates
from pulse.datasets import planted_log
from swar._kernels import simd


@pytest.fixture(scope="module")
def log():
    return planted_log(1_000_000)


@pytest.fixture(scope="module")
def problem(log):
    return task_of(pulse.CRF("y", 16, n_threads=1), log.columns()).problem()


@pytest.fixture(scope="module")
def fragments(log, problem):
    """Every condition of every rule as a feature, which leaves the rows in many groups."""
    return problem.loss(sorted({(problem.vocabulary.ids([each]), 0) for rule in log.rules for each in rule}))


@pytest.fixture(params=simd.available())
def path(request):
    before = simd.current()
    simd.use(request.param)
    yield
    simd.use(before)


def test_evaluate_and_group(benchmark, path, log, problem):
    keys = [(problem.vocabulary.ids(rule), 0) for rule in log.rules]
    assert benchmark(problem.loss, keys).groups.gathered.size.sum() == 1_000_000


def test_score_every_single_condition(benchmark, path, problem):
    candidates = Candidates(problem)
    residuals = problem.loss([]).gradients(problem.intercepts(), exact=True)
    ((_, table),) = benchmark(lambda: list(candidates.sums({(): problem.basis}, residuals, 0)))
    assert len(table) == 1 + len(problem.basis)


def test_loss_and_gradient(benchmark, path, fragments):
    x = np.zeros(2 + len(fragments.keys))
    assert benchmark(fragments.total, lambda softmax: softmax.evaluate(x))[-1] == pytest.approx(1_000_000 * np.log(2))


def test_hessian(benchmark, path, fragments):
    x = np.zeros(2 + len(fragments.keys))
    hessian = benchmark(fragments.total, lambda softmax: softmax.hessian(x, np.arange(len(x))))
    assert hessian[0, 0] == 1_000_000 / 4


def test_solve(benchmark, path, fragments):
    penalty = np.r_[0, 0, np.full(len(fragments.keys), 500.0)]
    assert benchmark(fragments.solve, np.zeros(len(penalty)), penalty, 1e-3)[1] < 1_000_000 * np.log(2)
