"""Basis features whose value is a number: a numeric channel, or a user's function of the window."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pulse._data import workers
from pulse._data.history import History
from pulse._features import Scalar
from swar._io.names import as_names

FAR_FROM_ZERO = 2  # standard deviations, past which a mean is subtracted
LARGEST = 1e100  # so that sums of squares stay finite


class WindowFunction:
    """A scalar basis feature of your own, for `scalars=`.

    Args:
        function: Compiled by Numba, if it is not yet. It takes a float array with a row for each of the last
            `horizon` steps, oldest first, and a column per channel. NaN stands for no value, also before the
            episode. It returns a number, or NaN for none.
        channels: Those that it reads. They must hold numbers.
        name: What rules and saved models call it. By default, the function's name.
    """

    def __init__(
        self, function: Callable[[np.ndarray], float], channels: str | Sequence[Hashable], name: str | None = None
    ) -> None:
        if not inspect.isfunction(getattr(function, "py_func", function)):
            raise TypeError(f"Numba compiles only what def or lambda makes, not {function!r}. Call it from one.")
        self.function, self.channels, self.name = function, as_names(channels), name or function.__name__
        if not self.channels:
            raise TypeError(f"Name the channels that {self.name!r} reads.")


@dataclass(frozen=True)
class ScalarSource:
    """(the channel or function - offset) / scale. The searches see it at a root mean square of 1."""

    name: Hashable
    channels: tuple[Hashable, ...]
    window: int = 0  # the steps that a function sees; 0 for a plain channel
    offset: float = 0
    scale: float = 1
    function: Callable[[np.ndarray], float] | None = field(default=None, compare=False)

    @classmethod
    def learn(cls, wanted: Hashable | WindowFunction, history: History, horizon: int) -> Self:
        if isinstance(wanted, WindowFunction):
            if wanted.name in (*history._columns, history.episode, history.time):
                raise ValueError(f"The function {wanted.name!r} has a column's name. Give it another with name=.")
            channels = tuple(map(history._channel, wanted.channels))
            source = cls(wanted.name, channels, max(horizon, 1), function=wanted.function)
        else:
            source = cls(history._channel(wanted), (history._channel(wanted),))
        values = source.values(history._chunks(source.channels, 0)[0]())[: workers.FAN_IN * workers.SHARD_STEPS]
        values = values[~np.isnan(values)]
        if not len(values):
            return source
        mean, spread = values.mean(), values.std()
        digits = 1 - int(np.floor(np.log10(spread or 1)))
        offset = round(float(mean), digits) if abs(mean) > FAR_FROM_ZERO * spread else 0
        return replace(source, offset=offset, scale=float(np.sqrt(np.mean((values - offset) ** 2))) or 1)

    @property
    def atom(self) -> tuple[Hashable, Scalar]:
        return self.name, Scalar(self.offset)

    def values(self, history: History) -> np.ndarray:
        """Per step, with NaN for no value."""
        columns = np.column_stack([history._step_numbers(name) for name in self.channels])
        values = self._applied(columns, history._timeline.depth(self.window)) if self.window else columns[:, 0]
        require_moderate(values, f"The scalar {self.name!r}", history)
        return (values - self.offset) / self.scale

    def _applied(self, columns: np.ndarray, depth: np.ndarray) -> np.ndarray:
        from numba.core.errors import NumbaError  # Numba is slow to import

        from swar._kernels.window_functions import compiled, over_windows

        try:
            return over_windows(compiled(self.function), columns, depth, self.window)
        except NumbaError as error:
            raise ValueError(f"Numba cannot compile {self.name!r} as a number from a 2-D array: {error}") from error
        except Exception as error:  # compiled code leaves no traceback that would name it
            shape = self.window, len(self.channels)
            raise ValueError(
                f"{self.name!r} raised {error!r} on a window of shape {shape}. It must return a number, or NaN."
            ) from error


def require_moderate(values: np.ndarray, what: str, history: History) -> None:
    if (huge := np.abs(values) > LARGEST).any():
        size = "infinite" if np.isinf(value := values[huge.argmax()]) else f"too large ({value:.3g})"
        step = history._timeline.first_step + int(huge.argmax()) + 1
        raise ValueError(f"{what} is {size} at step {step:,}. Correct it, or leave it without a value.")
