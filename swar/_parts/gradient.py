"""The selector's policy gradient."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


def policy_gradient_loss(logits: Tensor, masks: Tensor, errors: Tensor, baseline: Tensor | None = None) -> Tensor:
    """A loss whose gradient is an unbiased estimate of the gradient of the mean error under sampled masks.

    `logits` is (rows, features). `masks` were drawn from their sigmoids, and are (rows, features) or
    (draws, rows, features). `errors` has one value for each mask. Each is judged against `baseline`, one error for
    each row, or, without one, against the mean of the row's other draws. Only `logits` receives a gradient.
    """
    advantage = _advantages(logits, masks, errors, baseline)
    masks = masks.to(logits.dtype)
    log_probability = -binary_cross_entropy_with_logits(logits.expand_as(masks), masks, reduction="none").sum(-1)
    return -(advantage * log_probability).mean()


def policy_gradient(probabilities: Tensor, masks: Tensor, errors: Tensor, baseline: Tensor | None = None) -> Tensor:
    """That loss's gradient with respect to the logits, several times faster. `masks` are (draws, rows, features)."""
    weights = _advantages(probabilities, masks, errors, baseline) / errors.numel()
    return (weights[..., None] * (probabilities - masks)).sum(0)


def _advantages(logits: Tensor, masks: Tensor, errors: Tensor, baseline: Tensor | None) -> Tensor:
    if errors.shape != masks.shape[:-1]:
        raise ValueError(f"Give one error for each mask: shape {tuple(masks.shape[:-1])}, not {tuple(errors.shape)}.")
    if baseline is None:
        if masks.ndim == logits.ndim or len(masks) < 2:
            raise ValueError("Without a baseline, each row needs at least two masks.")
        baseline = (errors.sum(0) - errors) / (len(masks) - 1)
    elif baseline.shape != logits.shape[:-1]:
        raise ValueError(
            f"Give one baseline for each row: shape {tuple(logits.shape[:-1])}, not {tuple(baseline.shape)}."
        )
    return (baseline - errors).detach()
