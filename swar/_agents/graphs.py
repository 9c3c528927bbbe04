"""Replays a step of training as a CUDA graph, which saves launching its kernels one by one."""

from collections.abc import Callable

import torch

_EAGER_CALLS = 3  # they create the optimisers' state and cuBLAS's workspace, which a capture must not


class Captured:
    """Calling this does what calling `step` does, provided that `step` only launches kernels of fixed shapes."""

    def __init__(
        self, step: Callable[[], None], generators: Callable[[], list[torch.Generator]], device: torch.device
    ) -> None:
        self._step = step
        self._generators = generators
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._calls = 0

    def __call__(self) -> None:
        with torch.cuda.device(self._device):
            if self._calls < _EAGER_CALLS:
                self._run_on_side_stream()
            else:
                self._graph = self._graph or self._capture()
                self._graph.replay()
        self._calls += 1

    def _run_on_side_stream(self) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._step()
        torch.cuda.current_stream().wait_stream(self._stream)

    def _capture(self) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        for generator in self._generators():
            graph.register_generator_state(generator)
        with torch.cuda.graph(graph, stream=self._stream):
            self._step()
        return graph
