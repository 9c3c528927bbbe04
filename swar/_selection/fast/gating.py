"""Trains a gate on suggested switches: first to imitate the suggestion, then by policy gradient."""

from collections.abc import Callable

import torch
from torch import Tensor

from swar._parts.sampler import MaskSampler
from swar._selection.fast.committee import Fit, Run, trainer_of
from swar._selection.fast.folds import MEMBERS, draw_rows, take
from swar._selection.fast.model import Gate
from swar._selection.fast.networks import Trainer, annealed_rates
from swar._selection.fast.switches import Suggestion

_MASKS_PER_ROW = 4  # each is judged against the others, so no baseline network is needed
_MAX_COST_ERROR_SHARE = 0.1  # caps a column's cost, so that a precise model selects even its small effects
_IMITATION_STEP_SHARE = 0.25  # from a random start, the policy gradient misses regimes
_SELECTOR_WEIGHT_DECAY = 0  # decay would blur the boundaries
_STEPS_PER_TURN = 10  # of the critic and then of the selector: a run of steps costs far less than as many single ones
_LOGIT_DECAY = 0.05  # of a column's cost: a saturated selector draws only one mask, and would never learn that it errs
_LOGIT_DECAY_STEP_SHARE = 0.4  # after this it would only blur the boundaries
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
    selector = gate.networks()
    batch_size = MEMBERS * _gate_batch(run)
    rows = torch.randint(fit.problem.n_rows, (1, steps, batch_size), generator=run.generator).to(visible.device)
    rates = annealed_rates(run.recipe.learning_rate, steps)
    Trainer(selector, "logistic", _SELECTOR_WEIGHT_DECAY).run(gate.inputs(visible), masks, rows, rates)
    gate.adopt(selector)


def _reinforce(gate: Gate, fit: Fit, visible: Tensor, costs: Tensor, steps: int, run: Run) -> None:
    """A copy of the committee learns to predict under the gate's masks, and judges them on rows it has not seen."""
    problem = fit.problem
    selector = gate.networks()
    selector_trainer = Trainer(selector, "linear", _SELECTOR_WEIGHT_DECAY)
    critic = fit.committee.networks(masked=True)
    critic_trainer = trainer_of(critic, problem)
    sample = MaskSampler(int(torch.randint(2**62, (), generator=run.generator)))
    switch_values = gate.inputs(visible)
    critic_inputs = _masker(fit, gate.gated)

    def train_critic(rates: list[float]) -> None:
        rows = draw_rows(problem, len(rates) * min(run.recipe.batch_size, problem.n_rows), run.generator)
        logits = selector(take(switch_values, rows.view(1, -1))).view(MEMBERS, -1, len(gate.gated))
        critic_trainer.run_on_batches(critic_inputs(rows, sample(logits.sigmoid())), take(problem.y, rows), rates)

    def train_selector(rates: list[float], logit_decay: float) -> None:
        drawn = draw_rows(problem, len(rates) * _gate_batch(run), run.generator, held_out=True)
        batches = drawn.view(MEMBERS, len(rates), -1).transpose(0, 1).contiguous()
        all_inputs = take(switch_values, batches.view(len(rates), 1, -1))
        for rate, rows, inputs, y in zip(rates, batches, all_inputs, take(problem.y, batches), strict=True):
            logits = selector(inputs).view(MEMBERS, -1, len(gate.gated))
            probabilities = logits.sigmoid()
            masks = sample(probabilities, _MASKS_PER_ROW)  # (draws, members, rows, gated)
            errors = problem.errors(critic(critic_inputs(rows, masks)), y)
            gradient = logit_gradient(probabilities, masks, errors, costs).addcmul_(logits, costs, value=logit_decay)
            selector_trainer.run_on_batches(inputs, gradient.view(1, -1, len(gate.gated)), [rate])

    all_rates = annealed_rates(run.recipe.learning_rate, steps)
    for start in range(0, steps, _STEPS_PER_TURN):
        rates = all_rates[start : start + _STEPS_PER_TURN]
        train_critic([_CRITIC_RATE_SHARE * rate for rate in rates])
        train_selector(rates, _LOGIT_DECAY if start < _LOGIT_DECAY_STEP_SHARE * steps else 0)
        run.report("Training the selector", (start + len(rates)) / steps)
    gate.adopt(selector)


def _masker(fit: Fit, gated: list[int]) -> Callable[[Tensor, Tensor], Tensor]:
    """A quick way to the committee's inputs for some rows, under further masks on the gated columns."""
    x = fit.problem.x
    present = fit.committee.inputs(x, fit.selected)
    absent = fit.committee.inputs(x[0], torch.zeros_like(fit.selected[0]))
    columns = torch.cat([fit.problem.owner, torch.arange(len(fit.columns), device=x.device)])  # of each of those inputs
    owned = (columns.new_tensor(gated)[:, None] == columns).float()
    return lambda rows, masks: torch.lerp(take(present, rows), absent, (1 - masks) @ owned)


def logit_gradient(probabilities: Tensor, masks: Tensor, errors: Tensor, costs: Tensor) -> Tensor:
    """Of each row's expected error and cost. The first part is the gradient of `policy_gradient_loss`."""
    excess_errors = (errors - errors.mean(0)) / (len(masks) - 1)
    return (excess_errors[..., None] * masks).sum(0) + costs * probabilities * (1 - probabilities)


def _gate_batch(run: Run) -> int:
    """Half a batch, since each of a row's masks costs a pass through the critic."""
    return max(run.recipe.batch_size // 2, 1)
