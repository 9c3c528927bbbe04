"""Keeps a caller's global torch settings out of this package's work."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def own_torch_settings() -> Iterator[None]:
    """Within it, new tensors are on the CPU unless told otherwise, and neither autocast nor inference mode is on.

    A setting is changed only if it has to be, since a default device slows every operation.
    """
    with ExitStack() as stack:
        if torch.empty(0).device.type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for device_type in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        yield
