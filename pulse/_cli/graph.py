"""`pulse graph`."""

import json

import pandas as pd

from pulse._cli import report
from pulse._cli.options import steps_or_duration
from pulse._cli.reading import open_logs, request_for
from pulse._cli.scheduler import connect
from pulse._cli.signatures import GraphOptions
from pulse._conditions.predicate import lag_to_json
from pulse._conditions.words import lag_in_words, printable
from pulse._data.history import history_from, source_of
from pulse._data.timeline import Step as StepLength
from pulse._execution import workers_for
from pulse._graph.graph import graph as find_graph
from pulse._report.figures import counted
from pulse._search.settings import Settings
from swar._io.atomic import check_outputs, check_picture
from swar._io.csv_output import write_csv
from swar._io.terminal import notices, results


def graph(options: GraphOptions) -> None:
    horizon = Settings(steps_or_duration(options.horizon)).horizon  # a bad one is refused before the log is read
    check_picture(options.plot)
    files = open_logs(options)
    check_outputs(files.paths, options.plot, options.out)
    with connect(options.scheduler) as client:
        request = request_for(options, files, needed=options.exclude or ())
        history = history_from(files, request)
        source = source_of(history)
        source.scan(workers_for(source, options.threads, client, notices.print))
        report.show_history(history, len(files))
        if options.time and not options.step and isinstance(horizon, int):
            notices.print("A step is a row. For delays in time, give --horizon a duration, such as 1h.")
        edges = find_graph(
            history, horizon, exclude=options.exclude or (), n_threads=options.threads, client=client, verbose=True
        )
    if options.json:
        rows = [row | {"delay": lag_to_json(row["delay"])} for row in edges.to_dict("records")]
        print(json.dumps({"edges": rows}, indent=2))
    else:
        _show(edges, options.top, history.step)
    if options.out:
        write_csv(_in_plain_numbers(edges), options.out)
        notices.print(f"Wrote {options.out}.")
    if options.plot:
        from pulse._plots.graph import save_graph_plot  # matplotlib is slow to import

        save_graph_plot(edges, options.plot)
        notices.print(f"Drew {options.plot}.")


def _show(edges: pd.DataFrame, top: int, step: StepLength | None) -> None:
    if edges.empty:
        results.print("No edges: within the horizon, nothing precedes anything beyond chance.")
        return
    # In a bursty log nearly every kind follows itself, and those edges would crowd out the rest.
    is_loop = edges["source"] == edges["target"]
    if not is_loop.all():
        _show_arrows(edges[~is_loop], top, step)
    if is_loop.any():
        nodes = ", ".join(map(printable, edges.loc[is_loop, "source"]))
        results.print(f"These follow themselves, as in bursts or busy hours: {nodes}", soft_wrap=True)
    results.print("An edge predicts. On observational data, it is no proof of cause.")


def _show_arrows(edges: pd.DataFrame, top: int, step: StepLength | None) -> None:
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


def _in_plain_numbers(edges: pd.DataFrame) -> pd.DataFrame:
    if edges["delay"].dtype.kind != "m":
        return edges.rename(columns={"delay": "delay_steps"})
    return edges.assign(delay=edges["delay"].dt.total_seconds()).rename(columns={"delay": "delay_seconds"})
