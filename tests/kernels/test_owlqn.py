import numpy as np
from hypothesis import given

from swar._kernels.owlqn import minimize
from tests.kernels.reference import lasso_by_coordinates
from tests.strategies import seeds


def quadratic(gram, linear):
    return lambda x: (x @ gram @ x / 2 - linear @ x, gram @ x - linear)


@given(seeds)
def test_it_reaches_the_lasso_optimum_and_its_exact_zeros(rng):
    n = rng.integers(1, 15)
    design = rng.normal(size=(40, n)) * 10 ** rng.uniform(-1, 2, n)
    gram = design.T @ design
    linear = design.T @ rng.normal(size=40)
    penalty = np.abs(linear) * rng.choice([0, 0.3, 1.5], n)

    x, value, violation = minimize(
        quadratic(gram, linear), rng.normal(size=n), penalty, gram.diagonal().copy(), 1e-9, 2_000
    )

    expected = lasso_by_coordinates(gram, linear, penalty)
    assert violation <= 1e-9
    np.testing.assert_allclose(x, expected, atol=1e-7)
    np.testing.assert_array_equal(x == 0, expected == 0)
    np.testing.assert_allclose(value, quadratic(gram, linear)(x)[0] + penalty @ np.abs(x), atol=1e-9)


def test_an_infinite_penalty_pins_a_weight_at_zero():
    function = quadratic(np.array([[2.0, 1.0], [1.0, 2.0]]), np.array([4.0, 4.0]))
    x, value, _ = minimize(function, np.zeros(2), np.array([np.inf, 0]), np.ones(2), 1e-10, 100)
    np.testing.assert_allclose([*x, value], [0, 2, -4])


def test_it_reports_the_violation_when_steps_run_out():
    function = quadratic(np.eye(1), np.array([3.0]))
    x, _, violation = minimize(function, np.zeros(1), np.ones(1), np.full(1, 4.0), 1e-10, 0)
    assert (x[0], violation) == (0, 1)
