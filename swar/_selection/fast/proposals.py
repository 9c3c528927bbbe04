"""The screen's forward step: which other columns explain some of what the current model gets wrong?

Each candidate input is first cleared of what the kept inputs say about it, so a column earns nothing for resembling
a kept one. Cheap scans then rank terms made of candidates by their correlation with the residuals, and stepwise
score tests admit those that hold up together.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import torch
from scipy.stats import chi2
from torch import Tensor

from swar._selection.fast.committee import Fit
from swar._selection.problem import Problem

_SHORTLIST = 64  # terms that a scan passes on
_MAX_DIRECTIONS = 8  # of a target with many classes or outputs
_MAX_CONTEXTS = 160
_MAX_TRIPLE_CONTEXTS = 32
_SCAN_BUDGET = 1.5e10  # multiplications in one scan of pairs or triples, which bounds their cost on wide tables
_MIN_SCAN_ROWS = 1000
_MINOR = 0.05  # the share of the significance level for each scan but that of straight effects
_LOOSEST = 0.02  # p-value
_PROMISING = 0.25  # of its threshold: a term that scores less is not looked at again
_CLIP = 4.0  # standard deviations

_SHAPES: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda z: z,
    lambda z: z.abs(),
    lambda z: (2 * z).sin(),
    lambda z: (2 * z).cos(),
    lambda z: (4 * z).sin(),
    lambda z: (4 * z).cos(),
)


@dataclass(frozen=True)
class _Terms:
    values: Tensor  # (rows, terms)
    inputs: Tensor  # (terms, factors): the candidates in each
    share: float  # of the significance level, for each term that the scan looked at


def propose(problem: Problem, fit: Fit, significance: float, min_gain: float) -> set[int]:
    """Columns outside `fit` that matter, given those inside."""
    kept = standardised(fit.problem.x)
    outside = ~problem.inputs_of(fit.columns)
    residuals = _main_directions(problem.y - problem.predictions(fit.outputs))
    if not outside.any() or residuals.shape[1] == 0:
        return set()
    candidates = standardised(_unexplained(problem.x[:, outside], kept)).clamp_(-_CLIP, _CLIP)
    contexts = contexts_of(fit, kept)
    floor = min_gain * problem.n_rows

    scans = chain(
        _scan_shapes(candidates, residuals, len(fit.columns)),
        _scan_contexts(candidates, contexts, residuals),
        _scan_pairs(candidates, residuals),
    )
    admitted = _admit(scans, residuals, significance, floor)
    admitted = admitted or _admit(_scan_triples(candidates, contexts, residuals), residuals, significance, floor)
    return set(problem.owner[outside][admitted].tolist())


def wavy_or_paired(candidates: Tensor, residuals: Tensor, significance: float, min_gain: float) -> list[int]:
    """Those of some standardised candidates that explain the residuals by a shape of their own, or two by two."""
    directions = _main_directions(residuals)
    if directions.shape[1] == 0:
        return []
    scans = chain(_scan_shapes(candidates, directions, 0), _scan_pairs(candidates, directions))
    return _admit(scans, directions, significance, min_gain * len(candidates))


def standardised(x: Tensor) -> Tensor:
    """Columns with nothing but rounding error in them become zero."""
    centred = x - x.mean(0)
    deviation = centred.square().mean(0).sqrt()
    return centred.mul_(torch.where(deviation > 2e-3, 1 / deviation, 0))


def _unexplained(x: Tensor, given: Tensor) -> Tensor:
    """What least squares on the centred columns `given` leaves of `x`."""
    variances, axes = torch.linalg.eigh(given.T.double() @ given.double())
    spanned = variances > 1e-6 * len(x)
    basis = (given.double() @ (axes[:, spanned] * variances[spanned].rsqrt())).float()
    return x - basis @ (basis.T @ x)


def _main_directions(residuals: Tensor) -> Tensor:
    """Uncorrelated combinations of the residuals, with outliers tamed."""
    centred = (residuals - residuals.mean(0)).double()
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
    real = variances > max(1e-6 * variances[-1].item(), 1e-12)
    whitened = (centred @ (axes[:, real] * variances[real].rsqrt()))[:, -_MAX_DIRECTIONS:]
    return standardised(whitened.float().clamp(-_CLIP, _CLIP))


def contexts_of(fit: Fit, kept: Tensor) -> Tensor:
    """What a candidate's effect may depend on: the model's own output, and each kept input's sign, side and size."""
    if not fit.columns:
        return kept
    sides = torch.stack([4 * kept, -4 * kept], 2).flatten(1).sigmoid()
    sides *= sides.square().mean(0).rsqrt()
    contexts = [_main_directions(fit.outputs), standardised(kept.tanh()), sides, standardised(kept.abs())]
    return torch.cat(contexts, 1)[:, :_MAX_CONTEXTS]


def _strength(left: Tensor, right: Tensor, residuals: Tensor) -> Tensor:
    """For each product of a left and a right column, its squared covariance with the residuals, up to a factor."""
    return sum((((left * r[:, None]).T @ right).square_() for r in residuals.T), left.new_zeros(()))


def _strongest(strength: Tensor) -> tuple[Tensor, ...]:
    return torch.unravel_index(strength.flatten().topk(min(_SHORTLIST, strength.numel())).indices, strength.shape)


def _scan_shapes(candidates: Tensor, residuals: Tensor, n_found: int) -> Iterator[_Terms]:
    """Effects of one input: straight, V-shaped or wavy."""
    for shape in _SHAPES:
        values = standardised(shape(candidates))
        (best,) = _strongest((residuals.T @ values).square().sum(0))
        # As in Benjamini and Hochberg's procedure, the more has been found the lower the bar.
        share = max(n_found, 1) if shape is _SHAPES[0] else _MINOR / (len(_SHAPES) - 1)
        yield _Terms(values[:, best], best[:, None], share / candidates.shape[1])


def _scan_contexts(candidates: Tensor, contexts: Tensor, residuals: Tensor) -> Iterator[_Terms]:
    """Effects of one input that depend on the kept ones."""
    if contexts.shape[1] == 0:
        return
    for shape in _SHAPES[:2]:
        values = standardised(shape(candidates))
        strength = _strength(contexts, values, residuals)
        context, best = _strongest(strength)
        yield _Terms(contexts[:, context] * values[:, best], best[:, None], _MINOR / (2 * strength.numel()))


def _scan_pairs(candidates: Tensor, residuals: Tensor) -> Iterator[_Terms]:
    """Products of two inputs, of which neither need show alone."""
    n_inputs = candidates.shape[1]
    rows, first = _within_budget(candidates, residuals, lambda k: k * n_inputs)
    i, second = _strongest(_strength(candidates[:rows, first], candidates[:rows], residuals[:rows]))
    factors = torch.stack([first[i], second], 1)
    yield _Terms(candidates[:, factors].prod(-1), factors, _MINOR / (len(first) * (n_inputs - (len(first) - 1) / 2)))


def _scan_triples(candidates: Tensor, contexts: Tensor, residuals: Tensor) -> Iterator[_Terms]:
    """Products of three factors, which may include contexts."""
    n_contexts = min(contexts.shape[1], _MAX_TRIPLE_CONTEXTS)
    rows, chosen = _within_budget(candidates, residuals, lambda k: (k + n_contexts) ** 3 / 3)
    factors = torch.cat([contexts[:, :n_contexts], candidates[:, chosen]], 1)
    strengths, triples = [], []
    for last in range(max(n_contexts, 2), factors.shape[1]):
        earlier, weighted = factors[:rows, :last], residuals[:rows] * factors[:rows, last, None]
        strength, where = _strength(earlier, earlier, weighted).triu_(1).flatten().max(0)
        strengths.append(strength)
        triples.append(torch.stack([where // last, where % last, where.new_tensor(last)]))
    if triples:
        best = torch.stack(triples)[_strongest(torch.stack(strengths))]
        # A context is no candidate: name the last factor, which always is one, in its place.
        inputs = chosen[torch.where(best < n_contexts, best[:, 2:], best) - n_contexts]
        yield _Terms(factors[:, best].prod(-1), inputs, _MINOR / math.comb(factors.shape[1], 3))


def _within_budget(candidates: Tensor, residuals: Tensor, n_terms: Callable[[int], float]) -> tuple[int, Tensor]:
    """How many rows and which candidates a scan can afford, given its number of terms for k candidates.

    Rows are given up first. Then candidates go, and those stay whose size says most about the residuals' size,
    which is the trace that a factor of a product leaves.
    """
    (n_rows, n_inputs), budget = candidates.shape, _SCAN_BUDGET / residuals.shape[1]
    rows = min(n_rows, max(_MIN_SCAN_ROWS, int(budget / n_terms(n_inputs))))
    affordable = next((k for k in range(n_inputs, 1, -1) if max(rows, _MIN_SCAN_ROWS) * n_terms(k) <= budget), 1)
    trace = standardised(residuals.norm(dim=1, keepdim=True)).T @ candidates.abs()
    return rows, trace[0].topk(affordable).indices


def _admit(scans: Iterable[_Terms], residuals: Tensor, significance: float, floor: float) -> list[int]:
    """The inputs of the terms that stepwise regression takes, each significant after Bonferroni's correction."""
    parts, inputs, levels = [], [], []
    for scan in scans:
        level = max(chi2.isf(min(significance * scan.share, _LOOSEST), residuals.shape[1]), floor)
        values = standardised(scan.values)
        promising = _scores(values, residuals) > _PROMISING * level
        parts.append(values[:, promising])
        inputs += scan.inputs[promising].tolist()
        levels += [level] * parts[-1].shape[1]
    if not inputs:
        return []

    admitted: list[int] = []
    terms, thresholds = torch.cat(parts, 1), residuals.new_tensor(levels)
    remaining = torch.arange(len(inputs), device=terms.device)
    while (margins := _scores(terms, residuals) / thresholds[remaining]).max() >= 1:
        best, promising = int(margins.argmax()), margins > _PROMISING
        admitted += inputs[remaining[best]]
        direction = terms[:, best, None] / terms[:, best].norm()
        terms, remaining = terms[:, promising], remaining[promising]
        terms, residuals = (values - direction @ (direction.T @ values) for values in (terms, residuals))
    return admitted


def _scores(terms: Tensor, residuals: Tensor) -> Tensor:
    """Chi-squared statistics, each scaled by its own spread so that unequal noise and long tails do not inflate it."""
    squares = terms.square()
    scores = ((residuals.T @ terms).square() / (residuals.square().T @ squares).clamp(min=1e-12)).sum(0)
    return torch.where(squares.mean(0) > 1e-4, scores, 0)  # an admitted term has nothing left
