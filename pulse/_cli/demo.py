"""`pulse demo`: a made-up fleet of pumps whose failures follow known rules."""

import numpy as np
import pandas as pd

from pulse._cli import report
from pulse._cli.risk_list import show_ranking
from pulse._cli.rule_list import show_rules
from pulse._cli.signatures import DemoOptions
from pulse._crf.model import CRF
from pulse._data.history import History, source_of
from pulse._execution.workers import Workers
from pulse._forecasts.ranking import Ranking
from pulse._forecasts.snapshot import snapshot
from pulse._model.estimator import rule_set_of
from pulse._report.question import Question
from swar._io.atomic import check_outputs, check_picture
from swar._io.csv_output import write_csv
from swar._io.terminal import notices, results

TRUTH = """The simulation makes a pump fail more often
  - 30 min after a pressure spike, and
  - 50 min after a filter warning, if it was restarted 15 min before the failure."""
_EVENTS = ["door open", "filter warning", "heartbeat", "login", "pressure spike", "restart", "valve check"]


def demo(options: DemoOptions) -> None:
    check_picture(options.plot)
    check_outputs([], options.plot, options.log)
    events = pump_log()
    if options.log:
        write_csv(events, options.log)
    history = History(events, episode="pump", time="time", step="5min")
    report.show_history(history)
    model = CRF("event=failure", horizon=24, verbose=True).fit(history)
    held_out = report.hold_out(model, history)
    for line in ["", *TRUTH.splitlines(), ""]:
        results.print(line, soft_wrap=True)
    show_rules(model, top=15)
    report.show_verdict(model, held_out)
    report.draw(model, options.plot)
    results.print()
    _show_forecast(history)


def _show_forecast(history: History) -> None:
    notices.print("Fitting a second model, to forecast the next 15 minutes.")
    # The planted delays are exact, so other kinds of condition would only take longer.
    rule_set = rule_set_of(CRF("event=failure", horizon=12, within="15min", conditions="exact").fit(history))
    ranking = Ranking.of(rule_set, snapshot(rule_set, source_of(history), Workers(None)))
    show_ranking(Question(rule_set), ranking, top=5)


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
