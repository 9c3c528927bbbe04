"""`pulse discover`."""

import contextlib
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

from pulse._backtest.metrics import Backtest
from pulse._backtest.split import Split
from pulse._cli import report
from pulse._cli.json_output import fit_as_json
from pulse._cli.options import penalty, steps_or_duration
from pulse._cli.reading import as_spelt, open_logs, request_for
from pulse._cli.rule_list import show_rules
from pulse._cli.scheduler import connect
from pulse._cli.score_list import show_backtest
from pulse._cli.signatures import DEFAULT_THRESHOLD, DiscoverOptions
from pulse._crf.model import CRF
from pulse._data.files import LogFiles
from pulse._data.history import history_from, history_of, source_of
from pulse._data.source import Source, find_channel
from pulse._data.timescale import EPISODE
from pulse._execution import workers_for
from pulse._expansion import AllLags, Gradual
from pulse._model.estimator import rule_set_of
from pulse._regression.model import Regressor
from pulse._report.page import Findings, write_page
from pulse._report.question import Question
from pulse._rules.rule_set import RuleSet
from pulse._targets.classes import target_channels
from swar._io.atomic import check_outputs, check_picture
from swar._io.names import naming
from swar._io.terminal import notices


def discover(options: DiscoverOptions) -> None:
    settings = _settings(options)
    model: CRF | Regressor = CRF(**settings)  # until the log shows that the target is a number
    check_picture(options.plot)
    files = open_logs(options)
    check_outputs(files.paths, options.save, options.plot, options.checkpoint, options.page)
    _check_test_options(options.test_from, options.threshold, files)
    targets, names_an_event = _target_columns(options.target, files, is_forecast=options.within is not None)
    excluded = set(options.exclude or ()) - set(options.target)
    request = request_for(options, files, [*targets, *(options.given or ()), *(options.scalar or ()), *excluded])
    if options.test_from is not None:
        request = replace(request, in_memory=True)

    with (
        connect(options.scheduler) as client,
        report.noting_warnings() as cautions,
    ):
        history = history_from(files, request)
        source = source_of(history)
        workers = workers_for(source, options.threads, client, notices.print)
        source.scan(workers)
        split = None
        if options.test_from is not None:
            needs_whole_episodes = options.within == EPISODE or any(name in files.attribute_names for name in targets)
            split = Split.at(
                options.test_from, source, request.kinds, partial(as_spelt, files, request), needs_whole_episodes
            )
        report.show_history(history, len(files), split)

        training = split.training if split else source
        if len(targets) == 1 and not names_an_event and _is_numeric(targets[0], training):
            model = Regressor(**settings)
        model.client = client
        with naming(f"Before --test-from {options.test_from}") if split else contextlib.nullcontext():
            model.fit(history_of(training), checkpoint=options.checkpoint)
        if options.save:
            model.save(options.save)

        rule_set: RuleSet[Any] = rule_set_of(model)
        question = Question(rule_set)
        if not options.json:  # now, since a second fit would take about as long again
            if rule_set.timescale.sees_own_step:
                report.show_question(question, training)
            elif isinstance(model, CRF):
                report.show_if_target_is_sparse(rule_set, training)
            show_rules(model, options.top)
        held_out = None
        if options.holdout:
            held_out = rule_set.held_out if split else report.hold_out(model, history)
        backtest = None
        if split:
            threshold = DEFAULT_THRESHOLD if options.threshold is None else options.threshold
            backtest = Backtest.of(rule_set, split, threshold, workers)
            if rule_set.rules and not backtest.beats_a_constant:
                warnings.warn(
                    "In the test, the forecasts were no better than always giving training's average. "
                    "Do not act on their values.",
                    stacklevel=1,
                )

        if options.json:
            print(fit_as_json(model, training, held_out, backtest))
        else:
            if backtest:
                show_backtest(backtest, question)
            report.show_verdict(model, None if backtest else held_out)
        if options.page:
            findings = Findings(rule_set, source, files.paths, files.columns_by_table(), held_out, backtest, cautions)
            write_page(options.page, findings, workers)
            notices.print(f"Wrote {options.page}.")
    report.draw(model, options.plot)


def _settings(options: DiscoverOptions) -> dict[str, Any]:
    """The arguments of a CRF or a Regressor."""
    return {
        "target": options.target[0] if len(options.target) == 1 else options.target,
        "horizon": steps_or_duration(options.horizon),
        "within": None if options.within is None else steps_or_duration(options.within),
        "lead": None if options.lead is None else steps_or_duration(options.lead),
        "given": options.given or (),
        "exclude": options.exclude or (),
        "l1": penalty(options.l1),
        "expansion": Gradual() if options.gradual else AllLags(),
        "lookahead": options.lookahead,
        "conditions": options.conditions,
        "windows": options.windows,
        "thresholds": options.thresholds,
        "scalars": options.scalar or (),
        "max_order": options.max_order,
        "certify": options.certify,
        "bins": options.bins,
        "n_threads": options.threads,
        "verbose": True,
    }


def _check_test_options(test_from: str | None, threshold: float | None, files: LogFiles) -> None:
    if test_from is not None and files.time is None:
        raise ValueError("--test-from needs a time column. Name it with --time.")
    if threshold is not None and test_from is None:
        raise ValueError("--threshold is for the alarms of a test. Say when that begins with --test-from.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise ValueError(f"--threshold must be a chance from 0 to 1, such as 0.2, not {threshold:g}.")


def _target_columns(target: list[str], files: LogFiles, is_forecast: bool) -> tuple[list[str], bool]:
    """The targets' columns, and whether a target has the form COL=VALUE. A forecast may have several of those."""
    groups = [[name] for name in target] if is_forecast else [target]
    found = [target_channels(group, files.match) for group in groups]
    columns = dict.fromkeys(str(name) for names, _ in found for name in names)
    return list(columns), any(value is not None for _, value in found)


def _is_numeric(name: str, source: Source) -> bool:
    return source.columns[find_channel(source, name)].kind == "numeric"
