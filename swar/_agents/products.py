"""A layer's batched matrix product, with what follows it: by the compiled kernel, or by torch."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from swar._kernels import dense

Product = Callable[..., Tensor]

_LARGEST_SIDE = 512  # beyond it the kernel's operands leave the cache, and BLAS's blocking wins
_MOST_THREADS = 2  # the kernel uses one
_THIN = 32  # a product with a shorter side gains nothing from bf16, and a value needs more than its 8 bits


def product_for(sides: Sequence[int], device: torch.device, bf16: bool = False) -> Product:
    small = max(sides) <= _LARGEST_SIDE and torch.get_num_threads() <= _MOST_THREADS
    product = compiled_product if small and device.type == "cpu" and dense.is_available() else torch_product
    return partial(_mixed_product, product) if bf16 else product


def torch_product(
    left: Tensor, right: Tensor, out: Tensor, bias: Tensor | None = None, relu: bool = False, gate: Tensor | None = None
) -> Tensor:
    """`out = left @ right + bias`, through a ReLU if `relu`, and zero wherever `gate` is not positive."""
    if len(out) == 1 or not out.is_cpu or min(*out.shape[1:], left.shape[2]) > 1:
        torch.bmm(left, right, out=out)
    else:
        for member in range(len(out)):  # MKL's batched product is ten times slower on vectors
            torch.mm(left[member], right[member], out=out[member])
    return _finished(out, bias, relu, gate)


def compiled_product(
    left: Tensor, right: Tensor, out: Tensor, bias: Tensor | None = None, relu: bool = False, gate: Tensor | None = None
) -> Tensor:
    offsets, open_where = (None if part is None else part.numpy() for part in (bias, gate))
    dense.product(left.numpy(), right.numpy(), out.numpy(), offsets, relu, open_where)
    return out


def _mixed_product(exact: Product, left: Tensor, right: Tensor, out: Tensor, *after: Any, **named: Any) -> Tensor:
    if min(*out.shape[1:], left.shape[2]) < _THIN:
        return exact(left, right, out, *after, **named)
    return _finished(out.copy_(torch.bmm(left.bfloat16(), right.bfloat16())), *after, **named)


def _finished(out: Tensor, bias: Tensor | None = None, relu: bool = False, gate: Tensor | None = None) -> Tensor:
    if bias is not None:
        out.add_(bias)
    if relu:
        out.relu_()
    return out if gate is None else torch.ops.aten.threshold_backward.grad_input(out, gate, 0, grad_input=out)
