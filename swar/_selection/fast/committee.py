"""The default recipe's predictor, and its training."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.optim.optimizer import ParamsT

from swar._parts.layers import initial_weights
from swar._selection.fast.folds import MEMBERS, by_member, draw_rows, take
from swar._selection.problem import Problem, Report, owners, sums_by_group
from swar._selection.recipes import FastRecipe

_STEPS_PER_CHECK = 20  # of the validation error, which costs about as much as two steps
_VALIDATION_ROWS = 512  # for each member: enough to see overfitting, and few enough to stay in the cache
_PATIENCE_STEP_SHARE = 0.4  # training stops after this long without a better check, which saves time on small tables
_ROWS_AT_BASE_STEPS = 10_000  # more rows hold finer detail, which takes more steps to learn
_ADAM_BETAS = (0.9, 0.95)  # a short memory, since a training has only some hundred steps
_WEIGHT_DECAY = 0.1  # shrinks the weights on columns of noise
_WARM_UP_STEP_SHARE = 0.05  # Adam's first steps rest on few gradients, so they are shorter
_FIRST_RATE_SHARE = 0.1  # of the learning rate, where the warm-up starts


@dataclass(frozen=True)
class Run:
    """What every stage of one training shares."""

    recipe: FastRecipe
    generator: torch.Generator
    report: Report

    def steps_for(self, n_rows: int) -> int:
        return round(self.recipe.steps * math.sqrt(max(1, n_rows / _ROWS_AT_BASE_STEPS)))


class Committee(nn.Module):
    """SiLU networks of one shape, stacked so that they run as one."""

    owner: Tensor

    def __init__(self, widths: list[int], n_outputs: int, hidden: tuple[int, ...], generator: torch.Generator) -> None:
        super().__init__()
        shapes = list(pairwise([sum(widths), *hidden, n_outputs]))
        self.n_columns = len(widths)
        self.register_buffer("owner", owners(widths), persistent=False)
        self.weights = nn.ParameterList(
            initial_weights(MEMBERS, i, o, fan_in=i, generator=generator) for i, o in shapes
        )
        self.biases = nn.ParameterList(initial_weights(MEMBERS, 1, o, fan_in=i, generator=generator) for i, o in shapes)
        # Tells a masked value from a true zero.
        self.absence = nn.Parameter(torch.zeros(MEMBERS, len(widths), hidden[0], dtype=torch.float32))

    def forward(self, x: Tensor, masks: Tensor | None = None) -> Tensor:
        """(members, rows, outputs) from (members, rows, inputs)."""
        (first_weight, first_bias), *layers = zip(self.weights, self.biases, strict=True)
        if masks is not None:
            x = x * masks.index_select(-1, self.owner)
            first_bias = torch.baddbmm(first_bias, 1 - masks, self.absence)
        h = torch.baddbmm(first_bias, x, first_weight)
        for weight, bias in layers:
            h = torch.baddbmm(bias, nn.functional.silu(h), weight)
        return h


def adam(parameters: ParamsT) -> torch.optim.Optimizer:
    return torch.optim.AdamW(parameters, betas=_ADAM_BETAS, weight_decay=_WEIGHT_DECAY, fused=True)


def annealed(progress: float) -> float:
    """The learning rate's factor: a short warm-up, then a cosine down to zero."""
    warm_up = min(_FIRST_RATE_SHARE + progress / _WARM_UP_STEP_SHARE, 1.0)
    return warm_up * (1 + math.cos(math.pi * progress)) / 2


@dataclass(frozen=True)
class Fit:
    """A committee that was trained on some columns of a larger problem."""

    columns: list[int]
    problem: Problem  # has only those columns
    masks: Tensor | None  # (rows, columns), if it saw only some values
    committee: Committee

    @torch.no_grad()
    def held_out(self, x: Tensor) -> Tensor:
        """Outputs for a version of the problem's rows, each from the member that has not seen it."""
        parts = by_member(x).split(_VALIDATION_ROWS, 1)
        masks = [None] * len(parts) if self.masks is None else by_member(self.masks).split(_VALIDATION_ROWS, 1)
        return torch.cat([self.committee(*part) for part in zip(parts, masks, strict=True)], 1).flatten(0, 1)

    @cached_property
    def selected(self) -> Tensor:
        """The masks, or all ones if there are none."""
        return self.problem.x.new_ones(self.problem.n_rows, len(self.columns)) if self.masks is None else self.masks

    @cached_property
    def outputs(self) -> Tensor:
        return self.held_out(self.problem.x)

    @cached_property
    def errors(self) -> Tensor:
        return self.problem.errors(self.outputs, self.problem.y)

    def lead_over(self, other: "Fit") -> float:
        """By how many standard errors this fit's held-out error is the lower."""
        return z_score(other.errors - self.errors, self.problem.groups)


def z_score(values: Tensor, groups: Tensor | None = None) -> float:
    """Of the mean, against zero."""
    standard_error = sums_by_group(values - values.mean(), groups).norm()
    return (values.sum() / standard_error.clamp(min=1e-12)).item()


def fit_committee(whole: Problem, columns: list[int], run: Run, stage: str, masks: Tensor | None = None) -> Fit:
    """Train on `columns`, and end at the weights with the lowest held-out error."""
    problem = whole.keeping(columns)
    recipe = run.recipe
    committee = Committee(problem.widths, problem.y.shape[1], recipe.predictor_hidden, run.generator)
    committee.to(problem.x.device)
    _start_at_base_rate(committee, problem)
    if not columns:
        return Fit(columns, problem, masks, committee)

    def error_on(rows: Tensor) -> Tensor:
        outputs = committee(take(problem.x, rows), None if masks is None else take(masks, rows))
        return problem.errors(outputs, take(problem.y, rows)).mean()

    optimizer = adam(committee.parameters())
    steps = run.steps_for(problem.n_rows)
    batch_size = min(recipe.batch_size, problem.n_rows)
    validation_rows = by_member(torch.arange(problem.n_rows, device=problem.x.device))[:, :_VALIDATION_ROWS]
    best_error = math.inf
    best_step = 0
    best_state = committee.state_dict()
    for step in range(1, steps + 1):
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * annealed((step - 1) / steps)
        optimizer.zero_grad()
        error_on(draw_rows(problem, batch_size, run.generator)).backward()
        optimizer.step()
        run.report(stage, step / steps)

        if step % _STEPS_PER_CHECK == 0 or step == steps:
            with torch.no_grad():
                error = error_on(validation_rows).item()
            if error < best_error:
                best_error = error
                best_step = step
                best_state = {name: value.clone() for name, value in committee.state_dict().items()}
            elif step - best_step >= _PATIENCE_STEP_SHARE * steps:
                break
    committee.load_state_dict(best_state)
    return Fit(columns, problem, masks, committee)


@torch.no_grad()
def _start_at_base_rate(committee: Committee, problem: Problem) -> None:
    """Predict the mean target, which is all that a committee on no columns does."""
    mean = problem.y.mean(0)
    committee.weights[-1].zero_()
    if problem.classification:
        mean = mean.clamp(min=0.5 / problem.n_rows).log()  # a class with no rows counts as half a row
    committee.biases[-1].copy_(mean)
