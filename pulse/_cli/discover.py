"""`pulse discover`."""

import contextlib
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pulse._cli import report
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
from pulse._cli.reading import read_history
from pulse._cli.rule_list import show_rules
from pulse._cli.scheduler import connect
from pulse._crf.model import CRF
from pulse._data.files import LogFiles
from pulse._data.history import source_of
from pulse._data.source import find_channel
from pulse._execution import workers_for
from pulse._expansion import AllLags, Gradual
from pulse._regression.model import Regressor
from pulse._targets.classes import target_channels
from swar._io.atomic import check_outputs, check_picture
from swar._io.terminal import Decimal, Encoding, Missing, Skip, TimeFormat, notices


def discover(
    logs: Logs,
    target: Annotated[list[str], repeatable("The column to predict, or COL=VALUE for one kind of event.")],
    horizon: Horizon,
    episode: Episode = None,
    time: Time = None,
    time_unit: TimeUnit = None,
    step: Step = None,
    attributes: AttributesFile = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="Use only these, beside the target.")] = None,
    given: Annotated[list[str] | None, repeatable("A column that is known in the target's own step.")] = None,
    exclude: Annotated[list[str] | None, repeatable("A column that no rule may use, such as the target.")] = None,
    save: Annotated[Path | None, typer.Option(help="Save the model, for pulse predict.")] = None,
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
    check_outputs(files.paths, save, plot, checkpoint)
    targets, event = target_channels(target, files.match)
    with connect(scheduler) if scheduler else contextlib.nullcontext() as client:
        history = read_history(
            files,
            step=step,
            time_unit=time_unit,
            time_format=time_format,
            columns=columns,
            numeric=numeric,
            symbol=symbol,
            text=text,
            needed=[*map(str, targets), *(given or ()), *(scalar or ()), *(set(exclude or ()) - set(target))],
            on_cluster=bool(scheduler),
        )
        source = source_of(history)
        source.scan(workers_for(source, threads, client, notices.print))
        report.show_history(history, len(files))
        if len(targets) == 1 and event is None and history.kinds[find_channel(source, targets[0])] == "numeric":
            model = Regressor(**settings)
        model.client = client
        model.fit(history, checkpoint=checkpoint)
        if save:
            model.save(save)
        if not json:
            show_rules(model, top)  # a second fit would take about as long again
        held_out = report.hold_out(model, history) if holdout else None
    if json:
        print(report.as_json(model, history, held_out))
    else:
        report.show_verdict(model, held_out)
    report.draw(model, plot)
