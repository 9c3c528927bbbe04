"""INVASE and IC-INVASE as published: a selector, a critic on masked rows and a baseline on whole ones."""

import numpy as np
import torch
from torch import Tensor, nn

from swar._parts.curriculum import Curriculum
from swar._parts.gradient import policy_gradient_loss
from swar._parts.layers import perceptron
from swar._parts.sampler import MaskSampler
from swar._parts.selector import SelectorNetwork
from swar._selection.problem import Problem, Report, owners
from swar._selection.recipes import InvaseRecipe

# The paper gives its settings for two widths of table. Those between are interpolated.
_PAPER_COLUMNS = (11, 100)
_PAPER_STEPS = (5_000, 10_000)
_PAPER_PENALTIES = (0.3, 2.0)


class PaperModel(nn.Module):
    """The selector and the critic."""

    owner: Tensor

    def __init__(self, widths: list[int], n_outputs: int, recipe: InvaseRecipe, generator: torch.Generator) -> None:
        super().__init__()
        self.register_buffer("owner", owners(widths), persistent=False)
        self.selector = SelectorNetwork(sum(widths), len(widths), recipe.selector_hidden, generator=generator)
        self.critic = _predictor(sum(widths), n_outputs, recipe, generator)

    def selection_logits(self, x: Tensor) -> Tensor:
        return self.selector(x)

    def forward(self, x: Tensor, masks: Tensor) -> Tensor:
        return self.critic(x * masks[:, self.owner])


def train_paper(
    problem: Problem, recipe: InvaseRecipe, generator: torch.Generator, report: Report, n_given: int = 0
) -> PaperModel:
    """The first `n_given` columns are never masked."""
    device = problem.x.device
    n_rows, n_inputs = problem.x.shape
    n_outputs = problem.y.shape[1]
    model = PaperModel(problem.widths, n_outputs, recipe, generator).to(device)
    baseline = _predictor(n_inputs, n_outputs, recipe, generator).to(device)
    # The three losses share no parameter, so one Adam on their sum is three Adams.
    optimizer = torch.optim.Adam([*model.parameters(), *baseline.parameters()], recipe.learning_rate, fused=True)
    sample = MaskSampler(generator.initial_seed())
    steps = steps_for(recipe, problem.n_columns)
    curriculum = curriculum_for(recipe, problem.n_columns - n_given)

    for step in range(steps):
        rows = torch.randint(n_rows, (min(recipe.batch_size, n_rows),), generator=generator).to(device)
        x = problem.x[rows]
        y = problem.y[rows]
        logits = model.selector(x)[:, n_given:]
        probabilities = logits.sigmoid()
        masks = sample(probabilities)

        outputs = model(x, nn.functional.pad(masks, (n_given, 0), value=1))
        critic_errors = problem.errors(outputs, y)
        baseline_errors = problem.errors(baseline(x), y)
        predictors_loss = critic_errors.mean() + baseline_errors.mean()
        if not problem.classification:  # the authors judge a mask by the unsquared distance
            critic_errors = critic_errors.detach().sqrt()
            baseline_errors = baseline_errors.detach().sqrt()
        selector_loss = policy_gradient_loss(logits, masks, critic_errors, baseline_errors)
        selector_loss = selector_loss + curriculum.loss(probabilities, step / steps)

        optimizer.zero_grad()
        (predictors_loss + selector_loss).backward()
        optimizer.step()
        report("Training the selector", (step + 1) / steps)
    return model


def steps_for(recipe: InvaseRecipe, n_columns: int) -> int:
    return recipe.steps or round(np.interp(n_columns, _PAPER_COLUMNS, _PAPER_STEPS))


def curriculum_for(recipe: InvaseRecipe, n_columns: int) -> Curriculum:
    last_penalty = recipe.penalty
    if last_penalty is None:
        last_penalty = float(np.interp(n_columns, [0, *_PAPER_COLUMNS], [0, *_PAPER_PENALTIES]))
        last_penalty *= max(1, n_columns / _PAPER_COLUMNS[-1])  # in proportion beyond the wider table
        if not recipe.penalty_curriculum:
            last_penalty /= 3  # the full penalty from the first step leaves nothing selected
    first_penalty = 0.0 if recipe.penalty_curriculum else last_penalty
    first_proportion = 0.5 if recipe.proportion_curriculum else 0.0
    return Curriculum(penalty=(first_penalty, last_penalty), proportion=(first_proportion, 0.0))


def _predictor(n_inputs: int, n_outputs: int, recipe: InvaseRecipe, generator: torch.Generator) -> nn.Module:
    return perceptron([n_inputs, *recipe.predictor_hidden, n_outputs], nn.SELU, generator, recipe.batch_norm)
