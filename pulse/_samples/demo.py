"""Two weeks of 40 pumps, whose failures follow two rules with exact delays."""

import numpy as np
import pandas as pd

DEMO_TRUTH = """The simulation makes a pump fail more often
  - 30 min after a pressure spike, and
  - 50 min after a filter warning, if it was restarted 15 min before the failure."""
_EVENTS = ["door open", "filter warning", "heartbeat", "login", "pressure spike", "restart", "valve check"]


def pump_log(n_pumps: int = 40, n_steps: int = 4_000) -> pd.DataFrame:
    """A row per event, with its pump, its time and an idle temperature reading. A step is five minutes."""
    rng = np.random.default_rng(0)
    occurs = {event: rng.random((n_pumps, n_steps)) < 0.06 for event in _EVENTS}

    def earlier(event: str, lag: int) -> np.ndarray:
        return np.pad(occurs[event], ((0, 0), (lag, 0)))[:, :n_steps]

    logit = -5 + 3 * earlier("pressure spike", 6) + 5 * (earlier("filter warning", 10) & earlier("restart", 3))
    occurs["failure"] = rng.logistic(size=logit.shape) < logit
    event, pump, step = np.nonzero(list(occurs.values()))
    log = {
        "pump": pump,
        "time": pd.Timestamp("2026-01-05") + pd.to_timedelta(300 * step + rng.integers(300, size=len(step)), unit="s"),
        "event": np.array(list(occurs))[event],
        "temperature": rng.normal(60, 8, len(step)).round(1),
    }
    return pd.DataFrame(log).sort_values("time", kind="stable", ignore_index=True)
