"""`pulse demo`: a made-up fleet of pumps whose failures follow known rules."""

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
from pulse._samples.demo import DEMO_TRUTH, pump_log
from swar._io.atomic import check_outputs, check_picture
from swar._io.csv_output import write_csv
from swar._io.terminal import notices, results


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
    for line in ["", *DEMO_TRUTH.splitlines(), ""]:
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
