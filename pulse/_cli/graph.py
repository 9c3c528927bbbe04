"""`pulse graph`."""

import contextlib
import json as json_module
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from pulse._cli import report
from pulse._cli.options import (
    AttributesFile,
    Episode,
    Horizon,
    Logs,
    Numeric,
    Scheduler,
    Step,
    Symbol,
    Text,
    Threads,
    Time,
    TimeUnit,
    repeatable,
    steps_or_duration,
)
from pulse._cli.reading import Reading
from pulse._cli.scheduler import connect
from pulse._conditions.predicate import lag_to_json
from pulse._conditions.words import lag_in_words, printable
from pulse._data.files import LogFiles
from pulse._data.history import source_of
from pulse._data.timeline import Step as StepLength
from pulse._execution import workers_for
from pulse._graph.graph import graph as find_graph
from pulse._report.figures import counted
from pulse._search.settings import Settings
from swar._io.atomic import check_outputs, check_picture
from swar._io.csv_output import write_csv
from swar._io.terminal import Decimal, Encoding, Missing, Skip, TimeFormat, notices, results


def graph(
    logs: Logs,
    horizon: Horizon,
    episode: Episode = None,
    time: Time = None,
    time_unit: TimeUnit = None,
    step: Step = None,
    attributes: AttributesFile = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="Use only these.")] = None,
    exclude: Annotated[list[str] | None, repeatable("A column to leave out.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the graph with its delays: .png, .svg or .pdf.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write all edges to this CSV file.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print all edges as JSON.")] = False,
    top: Annotated[int, typer.Option(min=1, help="How many edges to print.")] = 30,
    threads: Threads = None,
    scheduler: Scheduler = None,
    numeric: Numeric = None,
    symbol: Symbol = None,
    text: Text = None,
    time_format: TimeFormat = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = ".",
    skip: Skip = None,
    missing: Missing = None,
) -> None:
    """Print which kinds of event, or numeric columns, precede which others, with their delays."""
    furthest = Settings(steps_or_duration(horizon)).horizon  # a bad one is refused before the log is read
    check_picture(plot)
    files = LogFiles(
        logs, episode, time, attributes, encoding=encoding, decimal=decimal, skip=skip, missing=missing or ()
    )
    check_outputs(files.paths, plot, out)
    with connect(scheduler) if scheduler else contextlib.nullcontext() as client:
        reading = Reading.from_options(
            files,
            step=step,
            time_unit=time_unit,
            time_format=time_format,
            columns=columns,
            numeric=numeric,
            symbol=symbol,
            text=text,
            needed=exclude or (),
        )
        history = reading.history(on_cluster=bool(scheduler))
        source = source_of(history)
        source.scan(workers_for(source, threads, client, notices.print))
        report.show_history(history, len(files))
        if time and not step and isinstance(furthest, int):
            notices.print("A step is a row. For delays in time, give --horizon a duration, such as 1h.")
        edges = find_graph(history, furthest, exclude=exclude or (), n_threads=threads, client=client, verbose=True)
    if json:
        rows = [row | {"delay": lag_to_json(row["delay"])} for row in edges.to_dict("records")]
        print(json_module.dumps({"edges": rows}, indent=2))
    else:
        _show(edges, top, history.step)
    if out:
        write_csv(_in_plain_numbers(edges), out)
        notices.print(f"Wrote {out}.")
    if plot:
        from pulse._graph_plot import save_graph_plot  # matplotlib is slow to import

        save_graph_plot(edges, plot)
        notices.print(f"Drew {plot}.")


def _show(edges: pd.DataFrame, top: int, step: StepLength | None) -> None:
    if edges.empty:
        results.print("No edges: within the horizon, nothing precedes anything beyond chance.")
        return
    total = counted(len(edges), "edge")
    results.print(f"The strongest {top:,} of {total}:" if top < len(edges) else f"{total}:")
    rows = [
        (printable(source), printable(target), lag_in_words(delay, step), f"{strength:,.0f}")
        for source, target, delay, strength in edges[:top].itertuples(index=False)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for source, target, delay, strength in rows:
        arrow = f"{source:<{widths[0]}} → {target:<{widths[1]}}"
        results.print(f"  {arrow}  after {delay:<{widths[2]}}  {strength:>{widths[3]}} nats", soft_wrap=True)
    results.print("An edge predicts. On observational data, it is no proof of cause.")


def _in_plain_numbers(edges: pd.DataFrame) -> pd.DataFrame:
    if edges["delay"].dtype.kind != "m":
        return edges.rename(columns={"delay": "delay_steps"})
    return edges.assign(delay=edges["delay"].dt.total_seconds()).rename(columns={"delay": "delay_seconds"})
