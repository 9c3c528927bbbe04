"""The default recipe's predictor, and its training."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor, nn

from swar._parts.layers import initial_weights
from swar._selection.fast.folds import MEMBERS, by_member, draw_rows
from swar._selection.fast.networks import Layer, Networks, Trainer, annealed_rates
from swar._selection.problem import Problem, Report, owners, sums_by_group
from swar._selection.recipes import FastRecipe

_STEPS_PER_CHECK = 20  # of the validation error, which costs about as much as two steps
_VALIDATION_ROWS = 512  # for each member: enough to see overfitting, and few enough to stay in the cache
_PATIENCE_STEP_SHARE = 0.4  # training stops after this long without a better check, which saves time on small tables
_ROWS_AT_BASE_STEPS = 10_000  # more rows hold finer detail, which takes more steps to learn
_WEIGHT_DECAY = 0.1  # shrinks the weights on columns of noise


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
        return self.networks(masked=masks is not None)(self.inputs(x, masks))

    def inputs(self, x: Tensor, masks: Tensor | None) -> Tensor:
        """What the networks see: the selected values and, if there are masks, a flag for each absent column."""
        return x if masks is None else torch.cat([x * masks.index_select(-1, self.owner), 1 - masks], -1)

    def networks(self, masked: bool) -> Networks:
        """A copy of the members, to run or to train."""
        layers = [Layer(weight, bias) for weight, bias in zip(self.weights, self.biases, strict=True)]
        if masked:
            layers[0] = Layer(torch.cat([layers[0].weight, self.absence], 1), layers[0].bias)
        return Networks.of(layers, "silu")

    @torch.no_grad()
    def adopt(self, networks: Networks) -> None:
        """Take the parameters of such a copy."""
        layers = networks.layers()
        for weight, bias, layer in zip(self.weights, self.biases, layers, strict=True):
            weight.copy_(layer.weight[:, : weight.shape[1]])
            bias.copy_(layer.bias)
        if networks.widths[0] > len(self.owner):
            self.absence.copy_(layers[0].weight[:, len(self.owner) :])


def trainer_of(networks: Networks, problem: Problem) -> Trainer:
    """Lowers the problem's errors."""
    return Trainer(networks, "cross_entropy" if problem.classification else "squared", _WEIGHT_DECAY)


@dataclass(frozen=True)
class Fit:
    """A committee that was trained on some columns of a larger problem."""

    columns: list[int]
    problem: Problem  # has only those columns
    masks: Tensor | None  # (rows, columns), if it saw only some values
    committee: Committee

    def held_out(self, x: Tensor) -> Tensor:
        """Outputs for a version of the problem's rows, each from the member that has not seen it."""
        return self.committee(by_member(x), None if self.masks is None else by_member(self.masks)).flatten(0, 1)

    def first_layer(self) -> tuple[Tensor, Tensor]:
        """Its weights as (members, inputs, units), and its sums on the held-out rows as (members, rows, units)."""
        weight, bias = self._layers[0]
        inputs = by_member(self.committee.inputs(self.problem.x, self.masks))
        return weight[:, : self.problem.x.shape[1]], torch.baddbmm(bias, inputs, weight)

    def held_out_from(self, sums: Tensor, changes: Tensor, weights: Tensor) -> Tensor:
        """Outputs if the first layer's sums were `sums + changes @ weights`, which saves most of a whole pass.

        `changes` are (versions, rows, inputs), and the result is (versions, rows, outputs).
        """
        first = Layer(weights, torch.zeros_like(self._layers[0].bias))
        networks = Networks.of([first, *self._layers[1:]], "silu")
        return networks(changes.unflatten(1, (MEMBERS, -1)), sums).flatten(1, 2)

    @cached_property
    def _layers(self) -> list[Layer]:
        return self.committee.networks(masked=self.masks is not None).layers()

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

    networks = committee.networks(masked=masks is not None)
    _train(networks, committee.inputs(problem.x, masks).contiguous(), problem, run, stage)
    committee.adopt(networks)
    return Fit(columns, problem, masks, committee)


def _train(networks: Networks, inputs: Tensor, problem: Problem, run: Run, stage: str) -> None:
    trainer = trainer_of(networks, problem)
    steps = run.steps_for(problem.n_rows)
    rates = annealed_rates(run.recipe.learning_rate, steps)
    batch_size = min(run.recipe.batch_size, problem.n_rows)
    y = problem.y.contiguous()
    validation_inputs = by_member(inputs)[:, :_VALIDATION_ROWS].contiguous()
    validation_y = by_member(y)[:, :_VALIDATION_ROWS]
    best_error = math.inf
    best_step = 0
    best_parameters = networks.parameters.clone()
    for start in range(0, steps, _STEPS_PER_CHECK):
        end = min(start + _STEPS_PER_CHECK, steps)
        rows = draw_rows(problem, (end - start) * batch_size, run.generator)
        trainer.run(inputs, y, rows.unflatten(1, (-1, batch_size)), rates[start:end])
        run.report(stage, end / steps)

        error = problem.errors(networks(validation_inputs), validation_y).mean().item()
        if error < best_error:
            best_error = error
            best_step = end
            best_parameters.copy_(networks.parameters)
        elif end - best_step >= _PATIENCE_STEP_SHARE * steps:
            break
    networks.parameters.copy_(best_parameters)


@torch.no_grad()
def _start_at_base_rate(committee: Committee, problem: Problem) -> None:
    """Predict the mean target, which is all that a committee on no columns does."""
    mean = problem.y.mean(0)
    committee.weights[-1].zero_()
    if problem.classification:
        mean = mean.clamp(min=0.5 / problem.n_rows).log()  # a class with no rows counts as half a row
    committee.biases[-1].copy_(mean)
