"""The sizes past which input is refused, and the checks of settings."""

import datetime
import math
from numbers import Integral, Real

MAX_HORIZON = 4_096  # in steps
MAX_DURATION = datetime.timedelta(days=36_525)
MAX_COUNT = 1_000_000  # in "at least so many times"
MAX_EPISODE_COUNT = 32  # likewise in a whole episode, for which so many old events of each symbol are remembered
MAX_LEAD = 4  # of one value's count over another's, where it stops growing
MAX_SYMBOLS = 65_536  # in one channel
MAX_BASIS = 4_000_000  # symbols of all channels x lags
MAX_LOOKAHEAD_BASIS = 20_000
MAX_BINS = 256
MAX_FEATURES = 10_000
MAX_ORDER = 64
MAX_TARGETS = 6
MAX_OBSERVED = 1_024  # numbers in one observation
MAX_LINEAR_FEATURES = 2_000  # of a Regressor or a linear Q
MAX_NODES = 10_000_000  # in a plan
MAX_ACTIONS = 1_024
MAX_GRAPH_NODES = 1_000
MAX_CLASSES = 8_192
MAX_CELLS_IN_MEMORY = 50_000_000  # rows x columns; larger logs stay on disk
MAX_CLOCK_STEPS = 100_000_000  # where each step needs a row, as in a prediction
MAX_QUIET_STEPS = 10**14  # in a fit, which skips quiet steps
MAX_PREDICTIONS = 2**28  # distinct predictions x outcomes, held at once


def check_count(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def check_l1(l1: object, *words: str) -> None:
    is_penalty = isinstance(l1, Real) and not isinstance(l1, bool) and 0 <= float(l1) < math.inf
    if not is_penalty and l1 not in words:
        raise ValueError(f"l1 must be {', '.join(map(repr, words))} or a number from 0 up, not {l1!r}.")


def check_predictions(n_distinct: int, n_classes: int) -> None:
    if n_distinct * n_classes > MAX_PREDICTIONS:
        raise ValueError(
            f"{n_distinct:,} distinct predictions of {n_classes:,} classes pass the limit of "
            f"{MAX_PREDICTIONS:,} numbers. Predict one value, as in COLUMN=VALUE, or use fewer rows. "
            "A fitted model can also give just the likeliest classes, with --top (predict_top)."
        )
