"""`pulse discover`."""

import contextlib
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pulse._backtest.metrics import Backtest
from pulse._backtest.split import Split
from pulse._cli import report
from pulse._cli.json_output import fit_as_json
from pulse._cli.options import (
    AttributesFile,
    Episode,
    Horizon,
    Logs,
    Lookahead,
    Numeric,
    Plot,
    Scheduler,
    Step,
    Symbol,
    Text,
    Threads,
    Time,
    TimeUnit,
    penalty,
    repeatable,
    steps_or_duration,
)
from pulse._cli.reading import Reading
from pulse._cli.rule_list import show_rules
from pulse._cli.scheduler import connect
from pulse._cli.score_list import show_backtest
from pulse._crf.model import CRF
from pulse._data.files import LogFiles
from pulse._data.history import history_of, source_of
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
from swar._io.terminal import Decimal, Encoding, Missing, Skip, TimeFormat, notices

THRESHOLD = 0.5
_FORECASTS = "Forecasts"  # the heading of these options in --help


def discover(
    logs: Logs,
    target: Annotated[list[str], repeatable("The column or attribute to predict, or COL=VALUE for one kind of event.")],
    horizon: Horizon,
    within: Annotated[
        str | None,
        typer.Option(
            metavar="SPAN",
            help="Forecast whether a target follows this soon: steps, a duration such as 7D, or episode.",
            rich_help_panel=_FORECASTS,
        ),
    ] = None,
    lead: Annotated[
        str | None,
        typer.Option(metavar="SPAN", help="Skip this long before that span begins.", rich_help_panel=_FORECASTS),
    ] = None,
    test_from: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Train on what came before, and score the rest.", rich_help_panel=_FORECASTS),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="CHANCE", help=f"Raises an alarm in that test; {THRESHOLD} by default.", rich_help_panel=_FORECASTS
        ),
    ] = None,
    page: Annotated[
        Path | None,
        typer.Option(
            "--report", metavar="F.html", help="Write a page of risks, scores and rules.", rich_help_panel=_FORECASTS
        ),
    ] = None,
    episode: Episode = None,
    time: Time = None,
    time_unit: TimeUnit = None,
    step: Step = None,
    attributes: AttributesFile = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="Use only these, beside the target.")] = None,
    given: Annotated[list[str] | None, repeatable("A column that is known in the target's own step.")] = None,
    exclude: Annotated[list[str] | None, repeatable("A column that no rule may use, such as the target.")] = None,
    save: Annotated[Path | None, typer.Option(help="Save the model, for pulse forecast and pulse predict.")] = None,
    plot: Plot = None,
    json: Annotated[bool, typer.Option("--json", help="Print all rules and scores as JSON.")] = False,
    top: Annotated[int, typer.Option(min=1, help="How many rules to print.")] = 15,
    l1: Annotated[
        str, typer.Option(help="significant (clean rules), cv (best prediction) or a number.")
    ] = "significant",
    gradual: Annotated[
        bool, typer.Option("--gradual", help="Reach one lag further per round, as in the paper.")
    ] = False,
    lookahead: Lookahead = 1,
    conditions: Annotated[
        Literal["exact", "rich"] | None, typer.Option(help="rich tries every kind; with a duration, the default.")
    ] = None,
    windows: Annotated[bool, typer.Option("--windows", help="Also try ranges of lags, for delays that vary.")] = False,
    thresholds: Annotated[bool, typer.Option("--thresholds", help="Also try cuts on numeric columns.")] = False,
    scalar: Annotated[list[str] | None, repeatable("Also let this column's number multiply a rule.")] = None,
    max_order: Annotated[int | None, typer.Option(help="The most conditions in a rule.")] = None,
    certify: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Prove that no rule is missing. Needs a number for --l1.")
    ] = None,
    holdout: Annotated[bool, typer.Option(help="Score a held-out fifth. With --l1, that takes a second fit.")] = True,
    threads: Threads = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="Write each round here; if the file exists, go on from it.")
    ] = None,
    scheduler: Scheduler = None,
    bins: Annotated[int, typer.Option(help="Quantile bins of a numeric column.", rich_help_panel="Kinds")] = 5,
    numeric: Numeric = None,
    symbol: Symbol = None,
    text: Text = None,
    time_format: TimeFormat = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = ".",
    skip: Skip = None,
    missing: Missing = None,
) -> None:
    """Print the rules that predict a column of a log from its earlier rows: its classes, or its number."""
    settings: dict[str, Any] = {
        "target": target[0] if len(target) == 1 else target,
        "horizon": steps_or_duration(horizon),
        "within": None if within is None else steps_or_duration(within),
        "lead": None if lead is None else steps_or_duration(lead),
        "given": given or (),
        "exclude": exclude or (),
        "l1": penalty(l1),
        "expansion": Gradual() if gradual else AllLags(),
        "lookahead": lookahead,
        "conditions": conditions,
        "windows": windows,
        "thresholds": thresholds,
        "scalars": scalar or (),
        "max_order": max_order,
        "certify": certify,
        "bins": bins,
        "n_threads": threads,
        "verbose": True,
    }
    model: CRF | Regressor = CRF(**settings)
    check_picture(plot)
    files = LogFiles(
        logs, episode, time, attributes, encoding=encoding, decimal=decimal, skip=skip, missing=missing or ()
    )
    check_outputs(files.paths, save, plot, checkpoint, page)
    _check_test_options(test_from, threshold, files)
    targets, names_an_event = _target_columns(target, files, is_forecast=within is not None)
    reading = Reading.from_options(
        files,
        step=step,
        time_unit=time_unit,
        time_format=time_format,
        columns=columns,
        numeric=numeric,
        symbol=symbol,
        text=text,
        needed=[*targets, *(given or ()), *(scalar or ()), *(set(exclude or ()) - set(target))],
    )
    with connect(scheduler) if scheduler else contextlib.nullcontext() as client, report.noting_warnings() as cautions:
        history = reading.history(on_cluster=bool(scheduler)) if test_from is None else reading.in_memory()
        source = source_of(history)
        workers = workers_for(source, threads, client, notices.print)
        source.scan(workers)
        split = None
        if test_from is not None:
            needs_whole_episodes = within == EPISODE or any(name in files.attribute_names for name in targets)
            split = Split.at(test_from, source, reading.kinds, reading.as_spelt, needs_whole_episodes)
        report.show_history(history, len(files), split)
        training = split.training if split else source
        if len(targets) == 1 and not names_an_event and _is_numeric(targets[0], training):
            model = Regressor(**settings)
        model.client = client
        with naming(f"Before --test-from {test_from}") if split else contextlib.nullcontext():
            model.fit(history_of(training), checkpoint=checkpoint)
        if save:
            model.save(save)
        rule_set: RuleSet[Any] = rule_set_of(model)
        question = Question(rule_set)
        if not json:  # now, since a second fit would take about as long again
            if rule_set.timescale.sees_own_step:
                report.show_question(question, training)
            show_rules(model, top)
        held_out = None
        if holdout:
            held_out = rule_set.held_out if split else report.hold_out(model, history)
        backtest = None
        if split:
            backtest = Backtest.of(rule_set, split, THRESHOLD if threshold is None else threshold, workers)
        if json:
            print(fit_as_json(model, training, held_out, backtest))
        else:
            if backtest:
                show_backtest(backtest, question)
            report.show_verdict(model, None if backtest else held_out)
        if page:
            findings = Findings(rule_set, source, files.paths, files.columns_by_table(), held_out, backtest, cautions)
            write_page(page, findings, workers)
            notices.print(f"Wrote {page}.")
    report.draw(model, plot)


def _check_test_options(test_from: str | None, threshold: float | None, files: LogFiles) -> None:
    if test_from is not None and files.time is None:
        raise ValueError("--test-from needs a time column. Name it with --time.")
    if threshold is not None and test_from is None:
        raise ValueError("--threshold is for the alarms of a test. Say when that begins with --test-from.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise ValueError(f"--threshold must be a chance from 0 to 1, such as 0.2, not {threshold:g}.")


def _target_columns(target: list[str], files: LogFiles, is_forecast: bool) -> tuple[list[str], bool]:
    """And whether a target has the form COL=VALUE. A forecast may have several of those."""
    groups = [[name] for name in target] if is_forecast else [target]
    found = [target_channels(group, files.match) for group in groups]
    columns = dict.fromkeys(str(name) for names, _ in found for name in names)
    return list(columns), any(value is not None for _, value in found)


def _is_numeric(name: str, source: Source) -> bool:
    return source.columns[find_channel(source, name)].kind == "numeric"
