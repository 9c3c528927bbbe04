"""The sizes past which input is refused, and the check of whole-number settings."""

from numbers import Integral

MAX_HORIZON = 4_096
MAX_SYMBOLS = 65_536  # in one channel
MAX_BASIS = 4_000_000  # symbols of all channels x lags
MAX_LOOKAHEAD_BASIS = 20_000
MAX_BINS = 256
MAX_FEATURES = 10_000
MAX_TARGETS = 6
MAX_CLASSES = 8_192
MAX_CLOCK_STEPS = 100_000_000
MAX_PREDICTIONS = 2**28  # distinct predictions x outcomes, held at once


def check_count(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)
