import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from swar._agents.products import compiled_product, product_for, torch_product
from swar._kernels import dense

sides = st.just(1) | st.integers(1, 140)  # vectors have loops of their own
layouts = st.sampled_from(["rows", "transposed", "strided", "shared"])


@pytest.fixture
def product(simd_path):
    return product_for([1], torch.device("cpu")) if simd_path == "portable" else compiled_product


def operand(rng, shape, layout):
    members, rows, columns = shape
    values = torch.from_numpy(rng.normal(size=(members, 2 * rows, 3 * columns)).astype(np.float32))[:, ::2, ::3]
    if layout == "shared":
        return values[0].contiguous().expand(shape)
    return {"rows": values.contiguous(), "transposed": values.mT.contiguous().mT, "strided": values}[layout]


@given(st.integers(0, 2**32), st.integers(1, 2), sides, sides, sides, layouts, layouts, st.tuples(*[st.booleans()] * 3))
@example(0, 2, 1, 1, 1, "rows", "transposed", (True, True, True))
@example(0, 2, 256, 256, 256, "transposed", "rows", (False, False, False))
@example(0, 2, 7, 256, 1, "shared", "rows", (True, False, False))
@example(0, 1, 6, 1, 127, "rows", "transposed", (False, False, True))
def test_product_matches_numpy(product, seed, members, rows, depth, columns, left_layout, right_layout, options):
    rng = np.random.default_rng(seed)
    (biased, relu, gated) = options
    left = operand(rng, (members, rows, depth), left_layout)
    right = operand(rng, (members, depth, columns), right_layout)
    bias = operand(rng, (members, 1, columns), "rows") if biased else None
    gate = operand(rng, (members, rows, columns), "rows").relu() if gated else None
    padded = torch.full((members * rows * columns + 128,), 7.0)

    found = product(left, right, padded[64:-64].view(members, rows, columns), bias, relu, gate)

    expected = left.numpy().astype(float) @ right.numpy() + (bias.numpy() if biased else 0)
    expected = (np.maximum(expected, 0) if relu else expected) * (gate.numpy() > 0 if gated else 1)
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-4)
    assert padded[:64].eq(7).all() and padded[-64:].eq(7).all()


@given(st.integers(0, 2**32), sides, st.integers(60, 200), st.integers(60, 300), st.floats(0, 0.8), layouts, layouts)
@example(0, 256, 256, 256, 0.5, "transposed", "rows")
@example(0, 33, 129, 128, 0.3, "rows", "transposed")
def test_skipping_zeros_changes_no_sum(product, seed, rows, depth, columns, density, left_layout, right_layout):
    rng = np.random.default_rng(seed)
    left = operand(rng, (1, rows, depth), left_layout)
    left *= torch.from_numpy(rng.random(left.shape) < density)
    right = operand(rng, (1, depth, columns), right_layout)
    bias = operand(rng, (1, 1, columns), "rows")
    gate = operand(rng, (1, rows, columns), "rows").relu()
    padded = torch.full((rows * columns + 128,), 7.0)

    found = product(left, right, padded[64:-64].view(1, rows, columns), bias, True, gate)

    expected = np.maximum(left.numpy().astype(float) @ right.numpy() + bias.numpy(), 0) * (gate.numpy() > 0)
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-4)
    assert padded[:64].eq(7).all() and padded[-64:].eq(7).all()
    if product is compiled_product and rows > 1:
        scattered = operand(rng, left.shape, "strided").copy_(left)  # the dense loop takes this layout
        assert torch.equal(found, product(scattered, right, torch.empty_like(found), bias, True, gate))


def test_a_nan_among_zeros_is_not_skipped(product):
    left = torch.zeros(1, 2, 128)
    left[0, 0, 70] = np.nan
    found = product(left, torch.ones(1, 128, 128), torch.empty(1, 2, 128))
    assert found[0, 0].isnan().all() and found[0, 1].eq(0).all()


def test_relu_does_not_hide_a_nan(product):
    left = torch.tensor([[[np.nan], [-1.0]]])
    found = product(left, torch.ones(1, 1, 1), torch.empty(1, 2, 1), relu=True)
    np.testing.assert_array_equal(found.flatten(), [np.nan, 0])


def test_torch_takes_what_the_kernel_is_not_for(simd_path, monkeypatch):
    cpu = torch.device("cpu")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert dense.is_available() == (simd_path != "portable")
    assert product_for([256], cpu) is (compiled_product if dense.is_available() else torch_product)
    assert product_for([256, 4096], cpu) is product_for([256], torch.device("meta")) is torch_product
    monkeypatch.setattr(torch, "get_num_threads", lambda: 16)
    assert product_for([256], cpu) is torch_product
