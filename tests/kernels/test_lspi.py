import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

from pulse._agents.lspi import LSPI, CountedSteps
from pulse._search.quadratic import solve_with_l1
from swar._kernels.lspi import cross_products, descend_coordinates, row_sums
from tests.kernels.reference import lasso_by_coordinates
from tests.strategies import seeds


def lists(dense):
    matrix = sparse.csr_array(dense)
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)


@given(seeds)
def test_sums_and_products_match_numpy(rng):
    design = (rng.random(rng.integers(1, 12, size=2)) < rng.random()).astype(float)
    n_rows, n_features = design.shape
    left = rng.integers(n_rows, size=60)
    right = rng.integers(-1, n_rows, size=60)
    counts = rng.uniform(0.1, 5, 60)
    left = np.sort(left) if rng.random() < 0.5 else left
    weights = rng.normal(size=n_features)
    np.testing.assert_allclose(row_sums(*lists(design), weights), design @ weights, atol=1e-12)
    expected = design[left].T @ (design[right] * (counts * (right >= 0))[:, None])
    np.testing.assert_allclose(cross_products(*lists(design), n_features, left, right, counts), expected)


@given(seeds)
def test_both_l1_solvers_match_plain_coordinate_descent(rng):
    inputs = rng.normal(size=(40, 8))
    gram = inputs.T @ inputs
    linear = rng.normal(0, 10, 8)
    penalty = rng.choice([0, 3, 10, np.inf], 8)
    expected = lasso_by_coordinates(gram, linear, penalty)
    x = np.zeros(8)
    assert descend_coordinates(gram, linear.copy(), penalty, x, 1e-12, 10_000)
    np.testing.assert_allclose(x, expected, atol=1e-9)
    np.testing.assert_allclose(solve_with_l1(gram, linear, penalty, rng.normal(size=8), 1e-12), expected, atol=1e-9)


def random_problem(rng, n_states=12, n_actions=3, n=400):
    design = np.column_stack([np.ones(n_states * n_actions), rng.random((n_states * n_actions, 6)) < 0.4])
    state, action, following = rng.integers([0, 0, -1], [n_states, n_actions, n_states], (n, 3)).T
    return design, CountedSteps(state, action, rng.normal(size=n), following, rng.integers(1, 4, n).astype(float))


def dense_system(design, steps, policy, residual):
    here = design[steps.state * 3 + steps.action]
    difference = here - 0.7 * design[steps.following * 3 + policy[steps.following]] * (steps.following >= 0)[:, None]
    left = (difference if residual else here).T * steps.count
    return left @ difference, left @ steps.reward


@pytest.mark.parametrize("residual", [False, True])
@given(seeds)
def test_the_update_matches_a_dense_solve(residual, rng):
    design, steps = random_problem(rng)
    lspi = LSPI(sparse.csr_array(design), 3, steps, 0.7, residual)
    x = rng.normal(size=7)
    policy = (design @ x).reshape(-1, 3).argmax(axis=1)
    np.testing.assert_array_equal(lspi.policy(x), policy)
    expected = np.linalg.solve(*dense_system(design, steps, policy, residual))
    np.testing.assert_allclose(solve_with_l1(*lspi.system(policy), np.zeros(7), x, 1e-9), expected, atol=1e-5)


@given(seeds)
def test_the_l1_fixed_point_meets_its_conditions(rng):
    design, steps = random_problem(rng)
    A, b = dense_system(design, steps, rng.integers(3, size=12), False)
    penalty = np.r_[0, np.full(6, 15.0)]
    x = solve_with_l1(A, b, penalty, np.zeros(7), 1e-10)
    slack = b - A @ x
    np.testing.assert_allclose(slack[x != 0], (penalty * np.sign(x))[x != 0], atol=1e-6)
    assert (np.abs(slack) <= penalty + 1e-6).all()
