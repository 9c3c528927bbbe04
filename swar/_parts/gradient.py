"""The selector's policy gradient."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits


def policy_gradient_loss(logits: Tensor, masks: Tensor, errors: Tensor, baseline: Tensor | None = None) -> Tensor:
    """Give the loss that teaches a selector to draw masks with lower errors.

    Drawing a mask has no gradient, so this uses the policy gradient (REINFORCE): masks that beat a baseline become
    likelier. The loss's gradient is an unbiased estimate of that of the mean error.

    Parameters
    ----------
    logits
        The selector's outputs, of shape (rows, features). Only they receive a gradient.
    masks
        Zeros and ones, drawn from the sigmoids of `logits`. Their shape is (rows, features), or
        (draws, rows, features) for several masks a row.
    errors
        The prediction error under each mask, of shape (rows,) or (draws, rows).
    baseline
        An error to compare with, of shape (rows,), such as that of a model which sees every feature. None compares
        each mask with the mean of the row's other masks, and needs at least two draws.

    Returns
    -------
    Tensor
        A scalar to call `backward` on. Its value means nothing.

    Examples
    --------
    The target is the sum of the first two features, and the selector learns to keep only those.

    >>> import swar
    >>> import torch
    >>> generator = torch.Generator().manual_seed(0)
    >>> x = torch.randn(256, 4, generator=generator)
    >>> y = x[:, 0] + x[:, 1]
    >>> selector = swar.SelectorNetwork(n_inputs=4, n_features=4, hidden=(8,), generator=generator)
    >>> sample = swar.MaskSampler(seed=0)
    >>> optimizer = torch.optim.SGD(selector.parameters(), lr=0.5)
    >>> for step in range(100):
    ...     logits = selector(x)
    ...     masks = sample(logits.sigmoid(), draws=4)
    ...     errors = ((x * masks).sum(-1) - y).square()
    ...     optimizer.zero_grad()
    ...     swar.policy_gradient_loss(logits, masks, errors).backward()
    ...     optimizer.step()
    >>> selector(x).mean(0) > 0
    tensor([ True,  True, False, False])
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
