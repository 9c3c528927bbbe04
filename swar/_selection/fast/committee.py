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
from swar._selection.problem import Problem, Report, owners
from swar._selection.recipes import FastRecipe

_PERFECT = 0.02  # of the target's variance
_CHECK_EVERY = 20  # steps
_CHECK_ROWS = 512  # per member
_PATIENCE = 0.4  # as a share of all steps


@dataclass(frozen=True)
class Run:
    """What every stage of one training shares."""

    recipe: FastRecipe
    generator: torch.Generator
    report: Report

    def steps_for(self, n_rows: int) -> int:
        return round(self.recipe.steps * max(1, n_rows / 10_000) ** 0.5)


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
    return torch.optim.AdamW(parameters, betas=(0.9, 0.95), weight_decay=0.1, fused=True)


def annealed(progress: float) -> float:
    """The learning rate's factor: a short warm-up, then a cosine down to zero."""
    return min(0.1 + 20 * progress, 1.0) * (1 + math.cos(math.pi * progress)) / 2


@dataclass(frozen=True)
class Fit:
    """A committee that was trained on some columns of a larger problem."""

    columns: list[int]
    problem: Problem  # has only those columns
    masks: Tensor | None  # (rows, columns), if it saw only some values
    committee: Committee
    useful_share: float  # of the training steps, before it began to overfit

    @torch.no_grad()
    def held_out(self, x: Tensor) -> Tensor:
        """Outputs for a version of the problem's rows, each from the member that has not seen it."""
        parts = by_member(x).split(_CHECK_ROWS, 1)
        masks = [None] * len(parts) if self.masks is None else by_member(self.masks).split(_CHECK_ROWS, 1)
        return torch.cat([self.committee(*part) for part in zip(parts, masks, strict=True)], 1).flatten(0, 1)

    @cached_property
    def selected(self) -> Tensor:
        return self.problem.x.new_ones(self.problem.n_rows, len(self.columns)) if self.masks is None else self.masks

    @cached_property
    def outputs(self) -> Tensor:
        return self.held_out(self.problem.x)

    @cached_property
    def errors(self) -> Tensor:
        return self.problem.errors(self.outputs, self.problem.y)

    @cached_property
    def error_scale(self) -> float:
        """What to measure a difference in error by. It stays above zero for a perfect model, whose errors are luck."""
        return (self.errors.mean() + _PERFECT * self.problem.y.var(0).sum()).item()

    def lead_over(self, other: "Fit") -> float:
        """By how many standard errors this fit's held-out error is the lower."""
        return z_score(other.errors - self.errors)


def z_score(values: Tensor) -> float:
    """Of the mean, against zero."""
    return (values.mean() / values.std().clamp(min=1e-12)).item() * len(values) ** 0.5


def fit_committee(whole: Problem, columns: list[int], run: Run, stage: str, masks: Tensor | None = None) -> Fit:
    """Train on `columns`, and keep the weights with the lowest held-out error."""
    problem, recipe, generator = whole.keeping(columns), run.recipe, run.generator
    committee = Committee(problem.widths, problem.y.shape[1], recipe.predictor_hidden, generator).to(problem.x.device)
    _start_at_base_rate(committee, problem)
    if not columns:
        return Fit(columns, problem, masks, committee, 0.0)

    def error_on(rows: Tensor) -> Tensor:
        outputs = committee(take(problem.x, rows), None if masks is None else take(masks, rows))
        return problem.errors(outputs, take(problem.y, rows)).mean()

    optimizer = adam(committee.parameters())
    steps, batch_size = run.steps_for(problem.n_rows), min(recipe.batch_size, problem.n_rows)
    check_rows = by_member(torch.arange(problem.n_rows, device=problem.x.device))[:, :_CHECK_ROWS]
    best_error, best_step, best_state = math.inf, 0, committee.state_dict()
    for step in range(1, steps + 1):
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * annealed((step - 1) / steps)
        optimizer.zero_grad()
        error_on(draw_rows(problem, batch_size, generator)).backward()
        optimizer.step()
        run.report(stage, step / steps)

        if step % _CHECK_EVERY == 0 or step == steps:
            with torch.no_grad():
                error = error_on(check_rows).item()
            if error < best_error:
                best_error, best_step = error, step
                best_state = {name: value.clone() for name, value in committee.state_dict().items()}
            elif step - best_step >= _PATIENCE * steps:
                break
    committee.load_state_dict(best_state)
    return Fit(columns, problem, masks, committee, best_step / steps)


@torch.no_grad()
def _start_at_base_rate(committee: Committee, problem: Problem) -> None:
    mean = problem.y.mean(0)
    committee.weights[-1].zero_()
    committee.biases[-1].copy_(mean.clamp(min=0.5 / problem.n_rows).log() if problem.classification else mean)
