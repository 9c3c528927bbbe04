"""The screen's forward step: which other columns explain some of what the current model gets wrong?

Each candidate input is first cleared of what the kept inputs say about it, so a column earns nothing for resembling
a kept one. Cheap scans then rank terms made of candidates by their correlation with the residuals, and stepwise
score tests admit those that hold up together.

"Kept" columns are those of the current model. A "context" is a function of them by which a candidate is multiplied,
to test for an interaction.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import torch
from scipy.stats import chi2
from torch import Tensor

from swar._selection.dependence import discount_groups
from swar._selection.fast.committee import Fit
from swar._selection.problem import Problem, sums_by_group

_NONLINEAR_SIGNIFICANCE_SHARE = 0.05  # for each scan but the linear one, so that together they add few false columns
_MAX_P_VALUE = 0.02  # the level rises with the columns found, and would let in the last few whatever they are
_MAX_RESIDUAL_DEVIATIONS = 4.0  # residuals are clipped to this, so that a few outliers hide no effect

# Limits on the time and memory of a round.
_TERMS_PER_SCAN = 64  # go on to the stepwise tests; the next round finds any others
_MIN_THRESHOLD_SHARE = 0.25  # a term that scores less of its threshold is not scored again at every step
_MAX_DIRECTIONS = 8  # principal components of the residuals, each of which costs a scan
_MAX_CONTEXTS = 160  # each is multiplied by every candidate
_MAX_TRIPLE_CONTEXTS = 32  # each is multiplied by every pair
_MAX_SCAN_MULTIPLICATIONS = 1.5e10  # in one scan of pairs or triples: under a second, however wide the table
_TRIPLE_MULTIPLICATIONS_PER_CELL = 10_000  # or a few columns of many categories would take as long as a wide table
_MIN_SCAN_ROWS = 1000  # on fewer, a true product does not stand out from millions of false ones

# Below these, only rounding error is left.
_MIN_DEVIATION = 2e-3  # of an input
_MIN_VARIANCE_SHARE = 1e-6  # of a principal component
_MIN_TERM_VARIANCE = 1e-4  # of a term, once the admitted ones are taken out of it

# What a standardised input's own effect may look like: linear, V-shaped, or a wave of either phase.
_SHAPES: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda z: z,
    lambda z: z.abs(),
    lambda z: (2 * z).sin(),
    lambda z: (2 * z).cos(),
    lambda z: (4 * z).sin(),
    lambda z: (4 * z).cos(),
)
_SIDE_SLOPE = 4.0  # per standard deviation, of the soft step that tells an input's high side from its low


@dataclass(frozen=True)
class _Terms:
    values: Tensor  # (rows, terms)
    inputs: Tensor  # (terms, factors): the candidates in each
    significance_share: float  # for each term that the scan looked at


class Term(NamedTuple):
    inputs: list[int]  # the candidates in it
    score: float  # chi-squared


def propose(problem: Problem, fit: Fit, significance: float, min_gain: float) -> set[int]:
    """Columns outside `fit` that matter, given those inside."""
    kept = standardised(fit.problem.x)
    outside = ~problem.inputs_of(fit.columns)
    residuals = _main_directions(problem.y - problem.predictions(fit.outputs))
    if not outside.any() or residuals.shape[1] == 0:
        return set()
    candidates = standardised(_unexplained(problem.x[:, outside], kept))
    contexts = contexts_of(fit, kept)
    residuals = _discounted(residuals, problem.groups)
    min_score = min_gain * problem.n_rows  # a score is about the share of the error that a term saves, times the rows

    scans = chain(
        _scan_shapes(candidates, residuals, len(fit.columns)),
        _scan_contexts(candidates, contexts, residuals),
        _scan_pairs(candidates, residuals),
    )
    admitted = _admit(scans, residuals, significance, min_score, problem.groups)
    if not admitted:  # the costliest scan waits until the others are exhausted
        budget = min(_TRIPLE_MULTIPLICATIONS_PER_CELL * problem.n_rows * problem.n_columns, _MAX_SCAN_MULTIPLICATIONS)
        triples = _scan_triples(candidates, contexts, residuals, budget)
        admitted = _admit(triples, residuals, significance, min_score, problem.groups)
    return set(problem.owner[outside][_inputs_of(admitted)].tolist())


def significant_products(
    candidates: Tensor, residuals: Tensor, groups: Tensor | None, significance: float, multiplications: float
) -> list[Term]:
    """Products of two or three standardised candidates that explain the residuals. Each scan has this budget."""
    directions = _discounted(_main_directions(residuals), groups)
    if directions.shape[1] == 0:
        return []
    budget = min(multiplications, _MAX_SCAN_MULTIPLICATIONS)
    no_contexts = candidates[:, :0]
    scans = chain(
        _scan_pairs(candidates, directions, budget), _scan_triples(candidates, no_contexts, directions, budget)
    )
    return _admit(scans, directions, significance, 0, groups)


def wavy_or_paired(candidates: Tensor, residuals: Tensor, significance: float, min_gain: float) -> list[int]:
    """Those of some standardised candidates that explain the residuals by a shape of their own, or two by two."""
    directions = _main_directions(residuals)
    if directions.shape[1] == 0:
        return []
    scans = chain(_scan_shapes(candidates, directions, 0), _scan_pairs(candidates, directions))
    return _inputs_of(_admit(scans, directions, significance, min_gain * len(candidates), None))


def standardised(x: Tensor) -> Tensor:
    """Columns with nothing but rounding error in them become zero."""
    centred = x - x.mean(0)
    deviation = centred.square().mean(0).sqrt()
    return centred.mul_(torch.where(deviation > _MIN_DEVIATION, 1 / deviation, 0))


def _unexplained(x: Tensor, kept: Tensor) -> Tensor:
    """What least squares on the centred columns `kept` leaves of `x`."""
    variances, axes = torch.linalg.eigh(kept.T.double() @ kept.double())
    spanned = variances > _MIN_VARIANCE_SHARE * len(x)
    basis = (kept.double() @ (axes[:, spanned] * variances[spanned].rsqrt())).float()
    return x - basis @ (basis.T @ x)


def _main_directions(residuals: Tensor) -> Tensor:
    """Uncorrelated combinations of the residuals, with outliers clipped."""
    centred = (residuals - residuals.mean(0)).double()
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
    real = variances > max(_MIN_VARIANCE_SHARE * variances[-1].item(), 1e-12)
    whitened = (centred @ (axes[:, real] * variances[real].rsqrt()))[:, -_MAX_DIRECTIONS:]
    return standardised(whitened.float().clamp(-_MAX_RESIDUAL_DEVIATIONS, _MAX_RESIDUAL_DEVIATIONS))


def _discounted(residuals: Tensor, groups: Tensor | None) -> Tensor:
    if groups is None:
        return residuals
    return residuals.new_tensor(discount_groups(residuals.cpu().numpy(), groups.cpu().numpy()))


def contexts_of(fit: Fit, kept: Tensor) -> Tensor:
    """What a candidate's effect may depend on: the model's own output, and each kept input's sign, side and size."""
    if not fit.columns:
        return kept
    sides = (_SIDE_SLOPE * torch.stack([kept, -kept], 2)).flatten(1).sigmoid()
    sides *= sides.square().mean(0).rsqrt()
    contexts = [_main_directions(fit.outputs), standardised(kept.tanh()), sides, standardised(kept.abs())]
    return torch.cat(contexts, 1)[:, :_MAX_CONTEXTS]


def _strength(left: Tensor, right: Tensor, residuals: Tensor) -> Tensor:
    """For each product of a left and a right column, its squared covariance with the residuals, up to a factor."""
    return sum((((left * r[:, None]).T @ right).square_() for r in residuals.T), left.new_zeros(()))


def _strongest(strength: Tensor) -> tuple[Tensor, ...]:
    """Indices into one or two axes. `torch.unravel_index` would spend half a second importing SymPy."""
    flat = strength.flatten().topk(min(_TERMS_PER_SCAN, strength.numel())).indices
    return (flat,) if strength.ndim == 1 else (flat // strength.shape[1], flat % strength.shape[1])


def _scan_shapes(candidates: Tensor, residuals: Tensor, n_found: int) -> Iterator[_Terms]:
    """Effects of one input: linear, V-shaped or wavy."""
    for shape in _SHAPES:
        values = standardised(shape(candidates))
        (best,) = _strongest((residuals.T @ values).square().sum(0))
        # As in Benjamini and Hochberg's procedure, the more has been found the lower the bar.
        share = max(n_found, 1) if shape is _SHAPES[0] else _NONLINEAR_SIGNIFICANCE_SHARE / (len(_SHAPES) - 1)
        yield _Terms(values[:, best], best[:, None], share / candidates.shape[1])


def _scan_contexts(candidates: Tensor, contexts: Tensor, residuals: Tensor) -> Iterator[_Terms]:
    """Effects of one input that depend on the kept ones."""
    if contexts.shape[1] == 0:
        return
    for shape in _SHAPES[:2]:
        values = standardised(shape(candidates))
        strength = _strength(contexts, values, residuals)
        context, best = _strongest(strength)
        n_terms = 2 * strength.numel()
        yield _Terms(contexts[:, context] * values[:, best], best[:, None], _NONLINEAR_SIGNIFICANCE_SHARE / n_terms)


def _scan_pairs(candidates: Tensor, residuals: Tensor, budget: float = _MAX_SCAN_MULTIPLICATIONS) -> Iterator[_Terms]:
    """Products of two inputs, of which neither need show alone."""
    n_inputs = candidates.shape[1]
    n_rows, first = _within_budget(candidates, residuals, budget, lambda k: k * n_inputs)
    i, second = _strongest(_strength(candidates[:n_rows, first], candidates[:n_rows], residuals[:n_rows]))
    factors = torch.stack([first[i], second], 1)
    n_pairs = len(first) * n_inputs - math.comb(len(first), 2)
    yield _Terms(candidates[:, factors].prod(-1), factors, _NONLINEAR_SIGNIFICANCE_SHARE / n_pairs)


def _scan_triples(candidates: Tensor, contexts: Tensor, residuals: Tensor, budget: float) -> Iterator[_Terms]:
    """Products of three factors, which may include contexts."""
    n_contexts = min(contexts.shape[1], _MAX_TRIPLE_CONTEXTS)
    n_rows, chosen = _within_budget(candidates, residuals, budget, lambda k: (k + n_contexts) ** 3 / 3)
    factors = torch.cat([contexts[:, :n_contexts], candidates[:, chosen]], 1)
    strengths = []
    triples = []
    for last in range(max(n_contexts, 2), factors.shape[1]):
        earlier = factors[:n_rows, :last]
        weighted = residuals[:n_rows] * factors[:n_rows, last, None]
        strength, where = _strength(earlier, earlier, weighted).triu_(1).flatten().max(0)
        strengths.append(strength)
        triples.append(torch.stack([where // last, where % last, where.new_tensor(last)]))
    if triples:
        best = torch.stack(triples)[_strongest(torch.stack(strengths))]
        # A context is no candidate: name the last factor instead, which always is one.
        inputs = chosen[torch.where(best < n_contexts, best[:, 2:], best) - n_contexts]
        yield _Terms(factors[:, best].prod(-1), inputs, _NONLINEAR_SIGNIFICANCE_SHARE / math.comb(factors.shape[1], 3))


def _within_budget(
    candidates: Tensor, residuals: Tensor, multiplications: float, n_terms: Callable[[int], float]
) -> tuple[int, Tensor]:
    """How many rows and which candidates a scan can afford, given its number of terms for k candidates.

    Rows go first. Then candidates go, and those stay whose magnitude correlates most with the residuals', as that
    of a product's factor does.
    """
    n_inputs = candidates.shape[1]
    budget = multiplications / residuals.shape[1]
    n_rows = max(_MIN_SCAN_ROWS, int(budget / n_terms(n_inputs)))
    n_affordable = next((k for k in range(n_inputs, 1, -1) if _MIN_SCAN_ROWS * n_terms(k) <= budget), 1)
    covariances = standardised(residuals.norm(dim=1, keepdim=True)).T @ candidates.abs()
    return min(n_rows, len(candidates)), covariances[0].topk(n_affordable).indices


def _admit(
    scans: Iterable[_Terms], residuals: Tensor, significance: float, min_score: float, groups: Tensor | None
) -> list[Term]:
    """The terms that stepwise regression takes, each significant after Bonferroni's correction."""
    parts = []
    inputs = []
    critical_scores = []
    for scan in scans:
        p_value = min(significance * scan.significance_share, _MAX_P_VALUE)
        critical_score = max(chi2.isf(p_value, residuals.shape[1]), min_score)
        values = standardised(scan.values)
        promising = _scores(values, residuals, groups) > _MIN_THRESHOLD_SHARE * critical_score
        parts.append(values[:, promising])
        inputs += scan.inputs[promising].tolist()
        critical_scores += [critical_score] * parts[-1].shape[1]
    if not inputs:
        return []

    admitted: list[Term] = []
    terms = torch.cat(parts, 1)
    thresholds = residuals.new_tensor(critical_scores)
    remaining = torch.arange(len(inputs), device=terms.device)
    while ((scores := _scores(terms, residuals, groups)) >= thresholds[remaining]).any():
        margins = scores / thresholds[remaining]
        best = int(margins.argmax())
        promising = margins > _MIN_THRESHOLD_SHARE
        admitted.append(Term(inputs[remaining[best]], scores[best].item()))
        direction = terms[:, best, None] / terms[:, best].norm()
        remaining = remaining[promising]
        terms = terms[:, promising]
        terms = terms - direction @ (direction.T @ terms)
        residuals = residuals - direction @ (direction.T @ residuals)
    return admitted


def _inputs_of(terms: list[Term]) -> list[int]:
    return [each for term in terms for each in term.inputs]


def _scores(terms: Tensor, residuals: Tensor, groups: Tensor | None) -> Tensor:
    """Chi-squared statistics, each scaled by the larger of two estimates of its variance.

    Its own spread allows for unequal noise, long tails and groups. But that is far too small for a rare flag that never
    meets a rare class, so the spread under equal noise is the floor.
    """
    squares = terms.square()
    if groups is None:
        own_spread = residuals.square().T @ squares
        equal_spread = residuals.square().mean(0)[:, None] * squares.sum(0)
    else:
        own_spread = torch.stack([sums_by_group(terms * r[:, None], groups).square().sum(0) for r in residuals.T])
        equal_spread = squares.sum(0)  # discounted residuals add up as independent ones of variance 1 do
    scores = ((residuals.T @ terms).square() / own_spread.maximum(equal_spread).clamp(min=1e-12)).sum(0)
    return torch.where(squares.mean(0) > _MIN_TERM_VARIANCE, scores, 0)  # an admitted term has nothing left
