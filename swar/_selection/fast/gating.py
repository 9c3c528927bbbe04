"""Trains a gate on suggested switches: first to imitate the suggestion, then by policy gradient."""

import copy

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from swar._parts.curriculum import Curriculum
from swar._parts.gradient import policy_gradient_loss
from swar._parts.sampler import MaskSampler
from swar._selection.fast.committee import Fit, Run, adam, annealed
from swar._selection.fast.folds import draw_rows, take
from swar._selection.fast.model import Gate
from swar._selection.fast.switches import Suggestion

_DRAWS = 4  # masks for each row, each judged against the others
_MAX_COST = 0.1  # of the held-out error, so that a precise model keeps even its small effects
_FIRST_PROBABILITIES = (0.1, 0.97)  # of a column that the suggestion drops, and of one that it keeps
_IMITATION_SHARE = 0.25  # of the steps
_RAMP_SHARE = 0.25  # of the remaining steps, over which the costs rise from zero
_SELECTOR_RATE = 0.75  # of the recipe's learning rate
_PREDICTOR_RATE = 0.3


def train_gate(fit: Fit, suggestion: Suggestion, run: Run) -> Gate:
    problem, recipe, gated = fit.problem, run.recipe, suggestion.gated
    gate = Gate(problem.widths, suggestion.switches, gated, recipe.selector_hidden, run.generator).to(problem.x.device)
    visible = problem.x * fit.selected[:, problem.owner]
    costs = (recipe.tolerance * suggestion.usual_gains[gated]).clamp(max=_MAX_COST * fit.errors.mean())
    steps = run.steps_for(problem.n_rows)
    imitation_steps = round(_IMITATION_SHARE * steps)
    gate.spread_edges(visible, run.generator)
    _imitate(gate, fit, visible, suggestion.masks[:, gated], imitation_steps, run)
    _reinforce(gate, fit, visible, costs, steps - imitation_steps, run)
    return gate


def _imitate(gate: Gate, fit: Fit, visible: Tensor, masks: Tensor, steps: int, run: Run) -> None:
    low, high = _FIRST_PROBABILITIES
    targets = low + (high - low) * masks
    optimizer = _optimizer(gate)
    for step in range(steps):
        rows = draw_rows(fit.problem, _gate_batch(run), run.generator)
        optimizer.param_groups[0]["lr"] = _SELECTOR_RATE * run.recipe.learning_rate * annealed(step / steps)
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(gate(take(visible, rows)), take(targets, rows)).backward()
        optimizer.step()


def _reinforce(gate: Gate, fit: Fit, visible: Tensor, costs: Tensor, steps: int, run: Run) -> None:
    """A copy of the committee learns to predict under the gate's masks, and judges them on rows it has not seen."""
    problem, critic = fit.problem, copy.deepcopy(fit.committee)
    sample = MaskSampler(int(torch.randint(2**62, (), generator=run.generator)))
    curriculum = Curriculum(penalty=(0, len(costs)), proportion=(0, 0))
    optimizer = _optimizer(gate)
    optimizer.add_param_group({"params": critic.parameters()})
    rates = _SELECTOR_RATE, _PREDICTOR_RATE * fit.useful_share

    def errors_under(masks: Tensor, rows: Tensor) -> Tensor:
        outputs = critic(take(visible, rows), take(fit.selected, rows) * gate.widened(masks, 1))
        return problem.errors(outputs, take(problem.y, rows))

    for step in range(steps):
        rows = draw_rows(problem, min(run.recipe.batch_size, problem.n_rows), run.generator)
        with torch.no_grad():
            masks = sample(gate(take(visible, rows)).sigmoid())
        critic_loss = errors_under(masks, rows).mean()

        rows = draw_rows(problem, _gate_batch(run), run.generator, held_out=True)
        logits = gate(take(visible, rows))
        probabilities = logits.sigmoid()
        masks = sample(probabilities, _DRAWS)  # (draws, members, rows, gated)
        with torch.no_grad():
            errors = errors_under(masks.transpose(0, 1).flatten(1, 2), rows.repeat(1, _DRAWS))
        gate_loss = policy_gradient_loss(logits, masks, errors.unflatten(1, (_DRAWS, -1)).transpose(0, 1))
        gate_loss = gate_loss + curriculum.loss(probabilities, step / steps / _RAMP_SHARE, costs)

        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * run.recipe.learning_rate * annealed(step / steps)
        optimizer.zero_grad()
        (critic_loss + gate_loss).backward()
        optimizer.step()
        run.report("Training the selector", (step + 1) / steps)


def _optimizer(gate: Gate) -> torch.optim.Optimizer:
    return adam([{"params": gate.parameters(), "weight_decay": 0}])  # decay would blur the boundaries


def _gate_batch(run: Run) -> int:
    return max(run.recipe.batch_size // 2, 1)
