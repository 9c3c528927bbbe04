"""A layer's batched matrix product, with what follows it: by the compiled kernel, or by torch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from swar._kernels import dense

Product = Callable[..., Tensor]

_KERNEL_MAX_SIDE = 512  # beyond it the kernel's operands leave the cache, and BLAS's blocking wins
_KERNEL_MAX_THREADS = 2  # the kernel uses one
_BF16_MIN_SIDE = 32  # a product with a shorter side gains nothing from bf16, and a value needs more than its 8 bits


def product_for(sides: Sequence[int], device: torch.device, bf16: bool = False) -> Product:
    small = max(sides) <= _KERNEL_MAX_SIDE and torch.get_num_threads() <= _KERNEL_MAX_THREADS
    product = compiled_product if small and device.type == "cpu" and dense.is_available() else torch_product
    return partial(_mixed_product, product) if bf16 else product


def torch_product(
    left: Tensor, right: Tensor, out: Tensor, bias: Tensor | None = None, relu: bool = False, gate: Tensor | None = None
) -> Tensor:
    """`out = left @ right + bias`, through a ReLU if `relu`, and zero wherever `gate` is not positive."""
    if out.is_cpu and len(out) > 1 and _shortest_side(left, right) <= 1:
        for member in range(len(out)):  # MKL's batched product is ten times slower on vectors
            torch.mm(left[member], right[member], out=out[member])
    else:
        torch.bmm(left, right, out=out)
    return _epilogue(out, bias, relu, gate)


def compiled_product(
    left: Tensor, right: Tensor, out: Tensor, bias: Tensor | None = None, relu: bool = False, gate: Tensor | None = None
) -> Tensor:
    """`torch_product`, by the compiled kernel."""
    bias_array = None if bias is None else bias.numpy()
    gate_array = None if gate is None else gate.numpy()
    dense.product(left.numpy(), right.numpy(), out.numpy(), bias_array, relu, gate_array)
    return out


def _mixed_product(exact: Product, left: Tensor, right: Tensor, out: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    if _shortest_side(left, right) < _BF16_MIN_SIDE:
        return exact(left, right, out, *args, **kwargs)
    out.copy_(torch.bmm(left.bfloat16(), right.bfloat16()))
    return _epilogue(out, *args, **kwargs)


def _shortest_side(left: Tensor, right: Tensor) -> int:
    return min(left.shape[1], left.shape[2], right.shape[2])


def _epilogue(out: Tensor, bias: Tensor | None = None, relu: bool = False, gate: Tensor | None = None) -> Tensor:
    if bias is not None:
        out.add_(bias)
    if relu:
        out.relu_()
    if gate is not None:  # ReLU's backward pass, in place
        torch.ops.aten.threshold_backward.grad_input(out, gate, 0, grad_input=out)
    return out
