"""Finds a boundary that is slanted across several columns: the weighted sum that tells where a column has influence."""

import torch
from torch import Tensor

from swar._selection.fast.grids import Grid, bins_of
from swar._selection.problem import Problem

_MAX_NUMBER_INPUTS = 2  # a number with its flag for gaps, or two categories: the first input orders the rows
_MIN_WEIGHT_SHARE = 0.15  # of a sum's largest weight: a smaller one is noise, or hardly turns the boundary
_MAX_OWN_TERM_VARIANCE_SHARE = 0.7  # a column that cuts the unexplained variance this far is a term of the sum itself
_SLICES = 16  # of a sum, to judge it by
_RIDGE = 1e-3  # keeps the covariance invertible when two columns are copies


def slanted_grid(problem: Problem, columns: list[int], influence: Tensor) -> Grid | None:
    """Slices across the sum of two or more `columns` that best predicts the `influence` of any one of them."""
    numbers = [column for column in columns if problem.widths[column] <= _MAX_NUMBER_INPUTS]
    if len(numbers) < 2:
        return None
    x = problem.x[:, [sum(problem.widths[:column]) for column in numbers]]
    x = (x - x.mean(0)) / x.std(0).clamp(min=1e-6)
    influences = influence.T[columns]
    is_high = (influences > influences.median(1, keepdim=True).values).float()
    targets = is_high - is_high.mean(1, keepdim=True)
    is_other = x.new_tensor([[number != column for number in numbers] for column in columns])

    weights, unexplained = _best_sums(x, targets, is_other)
    best = int(unexplained.argmin())
    if unexplained[best].isinf():
        return None
    # Where the output levels off along a sum, any one term looks like a column that the other terms switch.
    (with_own,), (unexplained_with_own,) = _best_sums(x, targets[best, None], x.new_ones(1, len(numbers)))
    chosen = with_own if unexplained_with_own < _MAX_OWN_TERM_VARIANCE_SHARE * unexplained[best] else weights[best]
    terms = [number for number, weight in zip(numbers, chosen.tolist(), strict=True) if weight]
    return Grid(terms, bins_of(x @ chosen[:, None], n_axes=1))


def _best_sums(x: Tensor, targets: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
    """For each target, weights for its `allowed` columns, and the variance that slices of their sum leave unexplained.

    That is infinite where the sum has a single term.
    """
    weights = _directions(x, targets, allowed)
    weights *= weights.abs() > _MIN_WEIGHT_SHARE * weights.abs().amax(-1, keepdim=True)
    unexplained = _variance_within_slices(weights @ x.T, targets)
    least, which = unexplained.masked_fill(weights.count_nonzero(-1) < 2, torch.inf).min(0)
    return weights[which, torch.arange(len(targets), device=x.device)], least


def _directions(x: Tensor, targets: Tensor, allowed: Tensor) -> Tensor:
    """(2, targets, columns): where each target rises most, which finds a side, and bends most, which finds a band.

    These are the least-squares weights, and the first principal Hessian direction.
    """
    pairs = allowed[:, :, None] * allowed[:, None]
    covariances = pairs * (x.T @ x / len(x)) + _RIDGE * torch.eye(x.shape[1], dtype=x.dtype, device=x.device)
    whitening = torch.linalg.inv(torch.linalg.cholesky(covariances)) * pairs
    slopes = whitening @ (targets @ x)[..., None]
    hessians = torch.stack([(x.T * target) @ x for target in targets])
    bends, axes = torch.linalg.eigh(whitening @ hessians @ whitening.mT)
    main_axes = axes.take_along_dim(bends.abs().argmax(1)[:, None, None], 2)
    return (whitening.mT @ torch.stack([slopes, main_axes]))[..., 0]


def _variance_within_slices(sums: Tensor, targets: Tensor) -> Tensor:
    """Along the last axis. A sum of columns is about normal, which saves sorting it."""
    scores = sums * sums.square().mean(-1, keepdim=True).clamp(min=1e-12).rsqrt()
    slices = (_SLICES * torch.special.ndtr(scores)).long().clamp(max=_SLICES - 1)
    empty = sums.new_zeros(*sums.shape[:-1], _SLICES)
    counts = empty.scatter_add(-1, slices, torch.ones_like(sums))
    totals = empty.scatter_add(-1, slices, targets.expand_as(sums))
    return targets.square().mean(-1) - (totals.square() / counts.clamp(min=1)).sum(-1) / sums.shape[-1]
