"""A network's weights, on their way to a saved file and back."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from swar._io.damage import require, require_array, require_finite, require_names


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    require_not_diverged(network)
    return _as_arrays(network)


def require_not_diverged(network: nn.Module) -> None:
    """Before saving, since loading would refuse it."""
    if not all(values.isfinite().all() for values in network.state_dict().values()):
        raise ValueError("Training has diverged to NaN, so nothing was saved. Scale the data, or lower learning_rate.")


def require_weights_for(widths: Sequence[int], arrays: Mapping[str, np.ndarray], prefix: str) -> None:
    """Before layers of these widths are built, so that a small file cannot make them take gigabytes."""
    n_saved = sum(values.size for name, values in arrays.items() if name.startswith(prefix))
    n_needed = sum((n_inputs + 1) * n_outputs for n_inputs, n_outputs in pairwise(widths))
    require(min(widths) >= 0 and n_needed <= n_saved, f"the arrays {prefix}* do not fit the widths {list(widths)}")


def load_weights(network: nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    """They must be just the arrays that the network has itself."""
    own = _as_arrays(network)
    require_names(arrays, own)
    for name, values in own.items():
        require_array(arrays, name, values.shape, values.dtype)
    require_finite(arrays, *own)
    network.load_state_dict({name: torch.tensor(values) for name, values in arrays.items()})


def _as_arrays(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: values.cpu().numpy() for name, values in network.state_dict().items()}
