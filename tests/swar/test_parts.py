import itertools
import json

import numpy as np
import pytest
import torch

import swar
from swar._parts import sampler as sampler_module
from swar._parts.gradient import policy_gradient

ALL_MASKS = torch.tensor(list(itertools.product([0.0, 1.0], repeat=3)), dtype=torch.float64)
ERRORS = torch.tensor([2.0, 0.3, 1.1, -0.4, 0.9, 1.7, 0.2, 0.6], dtype=torch.float64)
LOGITS = torch.tensor([[0.4, -1.0, 1.5]], dtype=torch.float64, requires_grad=True)


def chances():
    p = LOGITS.sigmoid()
    return (ALL_MASKS * p + (1 - ALL_MASKS) * (1 - p)).prod(1)


def gradient(loss):
    return torch.autograd.grad(loss, LOGITS)[0]


@pytest.mark.parametrize("draws", [1, 2, 3])
def test_the_gradients_expectation_is_exact(draws):
    baseline = torch.tensor([0.7]) if draws == 1 else None
    expectation = torch.zeros_like(LOGITS)
    for drawn in map(list, itertools.product(range(8), repeat=draws)):
        loss = swar.policy_gradient_loss(LOGITS, ALL_MASKS[drawn, None], ERRORS[drawn, None], baseline)
        expectation += chances().detach()[drawn].prod() * gradient(loss)
    torch.testing.assert_close(expectation, gradient(chances() @ ERRORS))


@pytest.mark.parametrize("draws", [None, 4])
def test_the_sampled_gradients_mean_is_the_sum_over_all_eight_masks(draws):
    logits = LOGITS.expand(400_000, 3)
    masks = swar.MaskSampler(0)(logits.sigmoid(), draws)
    errors = ERRORS[(masks @ masks.new_tensor([4, 2, 1])).long()]
    loss = swar.policy_gradient_loss(logits, masks, errors, None if draws else torch.ones(len(logits)))
    torch.testing.assert_close(gradient(loss), gradient(chances() @ ERRORS), atol=0.002, rtol=0)


def test_the_loss_is_finite_at_extreme_logits_and_leaves_the_errors_alone():
    logits = torch.tensor([[200.0, -200.0]], requires_grad=True)
    errors = torch.tensor([3.0], requires_grad=True)
    swar.policy_gradient_loss(logits, torch.tensor([[0.0, 1.0]]), errors, torch.tensor([1.0])).backward()
    assert logits.grad.tolist() == [[-2.0, 2.0]]
    assert errors.grad is None


@pytest.mark.parametrize(
    ("masks", "errors", "baseline", "message"),
    [
        ((5, 3), (5,), None, "at least two masks"),
        ((1, 5, 3), (1, 5), None, "at least two masks"),
        ((5, 3), (5, 1), (5,), "one error for each mask"),
        ((5, 3), (5,), (5, 1), "one baseline for each row"),
    ],
)
def test_shapes_that_would_broadcast_wrongly_are_refused(masks, errors, baseline, message):
    with pytest.raises(ValueError, match=message):
        swar.policy_gradient_loss(
            torch.zeros(5, 3), torch.ones(masks), torch.ones(errors), baseline and torch.ones(baseline)
        )


def test_curriculum():
    curriculum = swar.Curriculum(penalty=(0, 2), proportion=(0.5, 0))
    assert [curriculum.at(progress) for progress in (0, 0.5, 1, 7)] == [(0, 0.5), (1, 0.25), (2, 0), (2, 0)]
    probabilities = torch.tensor([[0.0, 1.0]])
    assert curriculum.loss(probabilities, 0.5).item() == 0.5
    assert curriculum.loss(probabilities, 0.5, costs=torch.tensor([2.0, 0.0])).item() == 0.25
    for wrong in ({"penalty": (0, -1)}, {"penalty": (0, np.nan)}, {"proportion": (2, 0)}):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            swar.Curriculum(**wrong)


def test_the_selector_has_the_papers_shape_and_its_own_randomness():
    before = torch.get_rng_state()
    first, same = (swar.SelectorNetwork(5, 3, generator=torch.Generator().manual_seed(1)) for _ in range(2))
    x = torch.ones(2, 5)
    assert [tuple(p.shape) for p in first.parameters() if p.ndim == 2] == [(100, 5), (100, 100), (3, 100)]
    assert torch.equal(first(x), same(x))
    assert not torch.equal(swar.SelectorNetwork(5, 3)(x), swar.SelectorNetwork(5, 3)(x))
    assert torch.equal(torch.get_rng_state(), before)


def test_the_sampler_hands_the_kernel_the_tensors_own_memory(monkeypatch):
    seen = []
    monkeypatch.setattr(sampler_module, "draw_masks", lambda p, seed, call, out: seen.extend([p, out]))
    probabilities = torch.full((10, 4), 0.5, requires_grad=True)
    masks = swar.MaskSampler(0)(probabilities, draws=2)
    assert [array.ctypes.data for array in seen] == [probabilities.data_ptr(), masks.data_ptr()]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_the_sampler_takes_any_layout(dtype):
    certain = torch.tensor([[0, 1, 1, 0], [1, 0, 0, 1]], dtype=dtype)
    for probabilities in (certain.T, certain[:, ::2], certain[0, 1], certain[:0], certain[0].expand(3, 4)):
        torch.testing.assert_close(swar.MaskSampler(0)(probabilities), probabilities)
    with pytest.raises(TypeError, match="floating point"):
        swar.MaskSampler(0)(certain.long())


needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.parametrize(
    ("device", "draw"),
    [
        ("cpu", lambda sample, p: sample(p)),
        ("cpu", lambda sample, p: sample._draw_on_device(p, p.shape)),
        pytest.param("cuda", lambda sample, p: sample(p), marks=needs_cuda),
    ],
    ids=["kernel", "device code on the cpu", "cuda"],
)
def test_the_sampler_repeats_and_resumes(device, draw):
    probabilities = torch.full((200, 100), 0.3, device=device)
    sample = swar.MaskSampler(5)
    resumed = swar.MaskSampler()
    first = draw(sample, probabilities)
    resumed.load_state_dict(json.loads(json.dumps(sample.state_dict())))
    second = draw(sample, probabilities)

    assert first.device == probabilities.device
    assert first.mean().item() == pytest.approx(0.3, abs=0.015)
    assert (first * second).mean().item() == pytest.approx(0.09, abs=0.01)
    assert torch.equal(draw(swar.MaskSampler(5), probabilities), first)
    assert not torch.equal(draw(swar.MaskSampler(6), probabilities), first)
    assert torch.equal(draw(resumed, probabilities), second)


@pytest.mark.parametrize("draws", [1, 3])
def test_the_gradient_by_hand_is_that_of_the_loss(draws):
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(7, 5, generator=generator, requires_grad=True)
    masks = swar.MaskSampler(0)(logits.sigmoid(), draws)
    errors = torch.rand(draws, 7, generator=generator)
    baseline = torch.rand(7, generator=generator) if draws == 1 else None
    swar.policy_gradient_loss(logits, masks, errors, baseline).backward()
    torch.testing.assert_close(policy_gradient(logits.sigmoid(), masks, errors, baseline), logits.grad)
