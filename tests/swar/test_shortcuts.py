"""Each shortcut of the default recipe gives what the long way does."""

import pytest
import torch

import swar
from swar._parts.gradient import policy_gradient_loss
from swar._selection.fast.committee import Run, fit_committee
from swar._selection.fast.gating import _masker, logit_gradient
from swar._selection.fast.importance import Redrawer
from swar._selection.problem import Problem

WIDTHS = [1, 3, 1, 2]


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


def brief_fit(generator, masked):
    x = torch.randn(200, 7, generator=generator) + torch.randn(200, 1, generator=generator)
    problem = Problem(x, x[:, :2] * x[:, 4:6], WIDTHS, classification=False)
    masks = (torch.rand(200, 4, generator=generator) < 0.7).float() if masked else None
    run = Run(swar.FastRecipe(steps=40), generator, lambda stage, done: None)
    return fit_committee(problem, [0, 1, 2, 3], run, "", masks)


def predicted(x, target, given):
    """By least squares."""
    design = torch.hstack([x[:, given], torch.ones(len(x), 1)]).double()
    return (design @ torch.linalg.lstsq(design, target.double()).solution).float()


@pytest.mark.parametrize(("masked", "dropped"), [(False, []), (True, []), (False, [3, 0])])
def test_redrawing_matches_whole_passes_over_redrawn_rows(simd_path, generator, masked, dropped):
    fit = brief_fit(generator, masked)
    problem = fit.problem
    redrawer = Redrawer(fit)
    for column in dropped:
        redrawer.drop(column)
    outputs = redrawer.redrawn_outputs(1)

    kept = ~problem.inputs_of(dropped)
    x = predicted(problem.x, problem.x, kept)
    remainder = x - predicted(x, x, kept & ~problem.inputs_of([1]))
    expected = torch.stack([fit.held_out(x - remainder + remainder.roll(shift, 0)) for shift in range(1, 9)])
    torch.testing.assert_close(outputs, expected, atol=1e-3, rtol=0)
    assert redrawer.gains(fit.held_out(x)[None]).abs().max() < 1e-2


def test_the_critic_sees_what_a_committee_would(generator):
    fit = brief_fit(generator, masked=True)
    rows = torch.randint(200, (4, 10), generator=generator)
    masks = (torch.rand(4, 10, 4, generator=generator) < 0.5).float()
    masks[..., [0, 2]] = 1
    expected = fit.committee.inputs(fit.problem.x[rows], fit.masks[rows] * masks)
    assert torch.equal(_masker(fit, [1, 3])(rows, masks[..., [1, 3]]), expected)


def test_the_gates_gradient_is_the_policy_gradient(generator):
    logits = torch.randn(10, 3, generator=generator, requires_grad=True)
    masks = (torch.rand(4, 10, 3, generator=generator) < 0.5).float()
    errors = torch.rand(4, 10, generator=generator)
    costs = torch.rand(3, generator=generator)
    (policy_gradient_loss(logits, masks, errors) + (logits.sigmoid() * costs).sum(1).mean()).backward()
    torch.testing.assert_close(logit_gradient(logits.detach().sigmoid(), masks, errors, costs), 10 * logits.grad)
