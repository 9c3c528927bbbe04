"""`pulse forecast`."""

import numpy as np
import pandas as pd

from pulse._cli.json_output import forecast_as_json
from pulse._cli.risk_list import show_ranking
from pulse._cli.saved_model import read_model_and_log
from pulse._cli.signatures import ForecastOptions
from pulse._execution.workers import Workers
from pulse._forecasts.last_step import warn_if_unfinished
from pulse._forecasts.open_episodes import open_episodes
from pulse._forecasts.ranking import MAX_REASONS, Ranking
from pulse._forecasts.snapshot import snapshot
from pulse._report.figures import counted
from pulse._report.question import Question
from swar._io.csv_output import write_csv
from swar._io.terminal import notices


def forecast(options: ForecastOptions) -> None:
    rule_set, source = read_model_and_log(options, all_columns=options.only_open)
    question = Question(rule_set)
    workers = Workers(options.threads)
    seen = snapshot(rule_set, source, workers, options.at)
    warn_if_unfinished(rule_set.untied(source), seen.episodes.moment, workers)
    is_listed = seen.episodes.names.isin(open_episodes(rule_set, source, workers)) if options.only_open else None
    if is_listed is not None and not is_listed.any():
        raise ValueError("No episode is open: each is over, or has its outcome. Leave out --open to list them all.")
    ranking = Ranking.of(rule_set, seen, is_listed)
    if options.out:
        write_csv(_table(question, ranking), options.out)
        notices.print(f"Wrote {counted(len(ranking.episodes), 'episode')} to {options.out}.")
    if options.json:
        print(forecast_as_json(question, ranking))
    else:
        show_ranking(question, ranking, options.top)


def _table(question: Question, ranking: Ranking) -> pd.DataFrame:
    schema = question.rule_set.schema
    episodes = ranking.episodes
    columns = []  # not a dict, since the episodes' column may have any name
    if schema.episode is not None:
        columns.append(pd.Series([each.name for each in episodes], name=schema.episode))
    if schema.time is not None:
        columns.append(pd.Series([each.last_time for each in episodes], name="last event"))
    if question.has_many_classes:
        columns.append(pd.Series([question.class_in_words(each.class_number) for each in episodes], name="likeliest"))
    predictions = np.array([each.predictions for each in episodes])
    columns += [pd.Series(predictions[:, position], name=name) for position, name in question.columns().items()]
    words = [question.reason(rule) for rule in range(len(question.rule_set.rules))]
    for nth in range(MAX_REASONS):
        reasons = [words[each.reasons[nth].rule] if nth < len(each.reasons) else "" for each in episodes]
        columns.append(pd.Series(reasons, name=f"reason {nth + 1}"))
    return pd.concat(columns, axis=1)
