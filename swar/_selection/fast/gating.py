"""Trains a gate on suggested switches: first to imitate the suggestion, then by policy gradient."""

import copy

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from swar._parts.gradient import policy_gradient_loss
from swar._parts.sampler import MaskSampler
from swar._selection.fast.committee import Fit, Run, adam, annealed
from swar._selection.fast.folds import draw_rows, take
from swar._selection.fast.model import Gate
from swar._selection.fast.switches import Suggestion

_MASKS_PER_ROW = 4  # each is judged against the others, so no baseline network is needed
_MAX_COST_ERROR_SHARE = 0.1  # caps a column's cost, so that a precise model selects even its small effects
_IMITATION_STEP_SHARE = 0.25  # from a random start, the policy gradient misses regimes
_CRITIC_RATE_SHARE = 0.3  # of the learning rate: the critic is trained already, and only adapts to the masks


def train_gate(fit: Fit, suggestion: Suggestion, run: Run) -> Gate:
    problem = fit.problem
    gated = suggestion.gated
    gate = Gate(problem.widths, suggestion.switches, gated, run.recipe.selector_hidden, run.generator)
    gate.to(problem.x.device)
    visible = problem.x * fit.selected[:, problem.owner]
    max_cost = _MAX_COST_ERROR_SHARE * fit.errors.mean()
    costs = (run.recipe.tolerance * suggestion.usual_gains[gated]).clamp(max=max_cost)
    steps = run.steps_for(problem.n_rows)
    imitation_steps = round(_IMITATION_STEP_SHARE * steps)
    gate.spread_edges(visible, run.generator)
    _imitate(gate, fit, visible, suggestion.masks[:, gated], imitation_steps, run)
    _reinforce(gate, fit, visible, costs, steps - imitation_steps, run)
    return gate


def _imitate(gate: Gate, fit: Fit, visible: Tensor, masks: Tensor, steps: int, run: Run) -> None:
    optimizer = _optimizer(gate)
    for step in range(steps):
        rows = draw_rows(fit.problem, _gate_batch(run), run.generator)
        optimizer.param_groups[0]["lr"] = run.recipe.learning_rate * annealed(step / steps)
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(gate(take(visible, rows)), take(masks, rows)).backward()
        optimizer.step()


def _reinforce(gate: Gate, fit: Fit, visible: Tensor, costs: Tensor, steps: int, run: Run) -> None:
    """A copy of the committee learns to predict under the gate's masks, and judges them on rows it has not seen."""
    problem = fit.problem
    critic = copy.deepcopy(fit.committee)
    sample = MaskSampler(int(torch.randint(2**62, (), generator=run.generator)))
    optimizer = _optimizer(gate)
    optimizer.add_param_group({"params": critic.parameters()})
    gate_group, critic_group = optimizer.param_groups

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
        masks = sample(probabilities, _MASKS_PER_ROW)  # (draws, members, rows, gated)
        with torch.no_grad():
            errors = errors_under(masks.transpose(0, 1).flatten(1, 2), rows.repeat(1, _MASKS_PER_ROW))
        errors = errors.unflatten(1, (_MASKS_PER_ROW, -1)).transpose(0, 1)  # (draws, members, rows)
        expected_cost = (probabilities * costs).sum(-1).mean()
        gate_loss = policy_gradient_loss(logits, masks, errors) + expected_cost

        gate_group["lr"] = run.recipe.learning_rate * annealed(step / steps)
        critic_group["lr"] = _CRITIC_RATE_SHARE * gate_group["lr"]
        optimizer.zero_grad()
        (critic_loss + gate_loss).backward()
        optimizer.step()
        run.report("Training the selector", (step + 1) / steps)


def _optimizer(gate: Gate) -> torch.optim.Optimizer:
    return adam([{"params": gate.parameters(), "weight_decay": 0}])  # decay would blur the boundaries


def _gate_batch(run: Run) -> int:
    """Half a batch, since each of a row's masks costs a pass through the critic."""
    return max(run.recipe.batch_size // 2, 1)
