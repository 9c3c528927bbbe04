"""Basis features whose value is a number: a numeric channel, or a user's function of the window."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from pulse._data.chunk import Chunk, steps_per_chunk
from pulse._data.source import Source, find_channel
from pulse._features import Scalar
from swar._io.names import as_names

MAX_MEAN_DEVIATIONS = 2  # a mean that lies more standard deviations from zero is subtracted
MAX_MAGNITUDE = 1e100  # so that sums of squares stay finite


class WindowFunction:
    """A number that your own function computes from the last steps, for a model's `scalars`.

    Rules can then be multiplied by it. Its condition has lag 0 and reads "this step", though it sees only earlier ones.

    Parameters
    ----------
    function
        Made by `def`, `lambda` or `numba.njit`, since Numba compiles it. It takes a float array with a row for each of
        the last `horizon` steps, oldest first, and a column per channel. NaN stands for no value, as before the
        episode's start. It returns a number, or NaN for none.
    channels
        The channel that it reads, or a list of them. They must hold numbers.
    name
        What rules and saved models call it. By default, the function's name. No column may have the same.

    Notes
    -----
    Each fit copies the globals, closure variables and arrays that the function and its `numba.njit` helpers read, and
    the model predicts with those copies. Helpers made with `numba.vectorize` or `numba.extending` keep the values of
    their first compilation.

    A saved model holds no code. Open it with `pulse.load(path, functions={name: function})`, which copies those values
    anew.

    Examples
    --------
    >>> import numpy as np
    >>> import pulse
    >>> def rise(window):
    ...     return window[-1, 0] - window[0, 0]
    >>> rng = np.random.default_rng(0)
    >>> load = rng.normal(size=1_000)
    >>> wear = np.roll(load, 1) - np.roll(load, 3) + rng.normal(size=1_000)
    >>> model = pulse.Regressor("wear", horizon=3, scalars=pulse.WindowFunction(rise, "load"))
    >>> rule = model.fit({"load": load, "wear": wear}).features_[0]
    >>> rule.conditions[0].channel, round(rule.weight)
    ('rise', 1)
    """

    def __init__(
        self, function: Callable[[np.ndarray], float], channels: str | Sequence[Hashable], name: str | None = None
    ) -> None:
        if not inspect.isfunction(getattr(function, "py_func", function)):
            raise TypeError(f"Numba compiles only what def or lambda makes, not {function!r}. Call it from one.")
        self.function = function
        self.channels = as_names(channels)
        self.name = name or function.__name__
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
    # A copy of the function with the globals that it had at the fit, or at the load.
    snapshot: Callable[[np.ndarray], float] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.function and not self.snapshot:
            from swar._kernels.snapshots import snapshot  # Numba is slow to import

            object.__setattr__(self, "snapshot", snapshot(self.function))

    @classmethod
    def learn(cls, wanted: Hashable | WindowFunction, source: Source, horizon: int) -> Self:
        if isinstance(wanted, WindowFunction):
            if wanted.name in (*source.columns, *source.schema.keys):
                raise ValueError(f"The function {wanted.name!r} has a column's name. Give it another with name=.")
            channels = tuple(find_channel(source, name) for name in wanted.channels)
            scalar = cls(wanted.name, channels, max(horizon, 1), function=wanted.function)
        else:
            channel = find_channel(source, wanted)
            scalar = cls(channel, (channel,))
        first_chunk = source.chunks(scalar.channels, 0)[0]()
        values = scalar.values(first_chunk)
        if stretches := first_chunk.timeline.stretches:
            values = values[~stretches.mask(len(values))]
        values = values[: steps_per_chunk()]  # the same steps in memory as on disk
        values = values[~np.isnan(values)]
        if not len(values):
            return scalar
        mean = values.mean()
        spread = values.std()
        digits = 1 - int(np.floor(np.log10(spread or 1)))  # those that show two digits of the spread
        offset = round(float(mean), digits) if abs(mean) > MAX_MEAN_DEVIATIONS * spread else 0
        return replace(scalar, offset=offset, scale=float(np.sqrt(np.mean((values - offset) ** 2))) or 1)

    @property
    def atom(self) -> tuple[Hashable, Scalar]:
        return self.name, Scalar(self.offset)

    def values(self, chunk: Chunk) -> np.ndarray:
        """Per step, with NaN for no value."""
        columns = np.column_stack([chunk.step_numbers(name) for name in self.channels])
        values = self._applied(columns, chunk.timeline.depth(self.window)) if self.window else columns[:, 0]
        require_moderate(values, f"The scalar {self.name!r}", chunk)
        return (values - self.offset) / self.scale

    def _applied(self, columns: np.ndarray, depth: np.ndarray) -> np.ndarray:
        from numba.core.errors import NumbaError  # Numba is slow to import

        from swar._kernels.window_functions import over_windows

        try:
            return over_windows(self.snapshot, columns, depth, self.window)
        except NumbaError as error:
            raise ValueError(f"Numba cannot compile {self.name!r} as a number from a 2-D array: {error}") from error
        except Exception as error:  # compiled code leaves no traceback that would name it
            shape = self.window, len(self.channels)
            raise ValueError(
                f"{self.name!r} raised {error!r} on a window of shape {shape}. It must return a number, or NaN."
            ) from error


def require_moderate(values: np.ndarray, what: str, chunk: Chunk) -> None:
    is_huge = np.abs(values) > MAX_MAGNITUDE
    if is_huge.any():
        first = int(is_huge.argmax())
        size = "infinite" if np.isinf(values[first]) else f"too large ({values[first]:.3g})"
        step = chunk.first_step + first + 1
        raise ValueError(f"{what} is {size} at step {step:,}. Correct it, or leave it without a value.")
