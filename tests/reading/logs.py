"""Small logs, and what a history holds."""

import numpy as np
import pandas as pd

import pulse
from pulse._data.history import source_of


def planted(words="abcd", n_rows=600):
    """`y` follows the first of the words by two steps."""
    rng = np.random.default_rng(0)
    cause = rng.integers(len(words), size=n_rows)
    y = np.roll(cause == 0, 2) ^ (rng.random(n_rows) < 0.05)
    return pd.DataFrame({"a": np.array(list(words), object)[cause], "y": y.astype(int)})


def fitted(history):
    return pulse.CRF("y", 3).fit(history)


def values(history):
    """By channel, in the order of episode and time."""
    source = source_of(history)
    chunks = [load() for load in source.chunks(list(source.columns), 0)]
    columns = {name: [chunk.column(name).values.astype(object) for chunk in chunks] for name in source.columns}
    return {name: [None if pd.isna(each) else each for each in pd.concat(parts)] for name, parts in columns.items()}
