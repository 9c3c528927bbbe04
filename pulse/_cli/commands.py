"""The commands and their options."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from pulse._cli import report
from pulse._cli.demo import TRUTH, pump_log
from pulse._cli.maze import maze
from pulse._cli.options import Lookahead, penalty
from pulse._crf.model import CRF, restore_crf
from pulse._crf.storage import KIND, VERSION
from pulse._crf.target import target_channels
from pulse._data.history import History
from pulse._expansion import AllLags, Gradual
from pulse._io.archive import load_archive
from pulse._io.atomic import check_outputs, check_picture
from pulse._io.tables import Table, csv_text, write_csv
from pulse._io.terminal import Decimal, Encoding, Missing, Skip, TimeFormat, notices, results

app = typer.Typer(
    help="Find which earlier events, at which delays, predict an outcome.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Log = Annotated[Path, typer.Argument(metavar="LOG", help="CSV, TSV, Parquet or JSON Lines.")]
Plot = Annotated[Path | None, typer.Option(help="Draw which channel matters at which lag: .png, .svg or .pdf.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default, one per core.")]


def _repeatable(text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar="COL", help=f"{text} Repeatable.", rich_help_panel=panel)


Text = Annotated[list[str] | None, _repeatable("Never read this column as numbers.", "Kinds")]


@app.command()
def discover(
    log: Log,
    target: Annotated[list[str], _repeatable("The column to predict, or COL=VALUE for one kind of event.")],
    horizon: Annotated[int, typer.Option(help="How many steps to look back.")],
    episode: Annotated[
        str | None, typer.Option(metavar="COL", help="The case of each row. Lags stay inside it.")
    ] = None,
    time: Annotated[str | None, typer.Option(metavar="COL", help="Orders the rows; by default, file order.")] = None,
    step: Annotated[str | None, typer.Option(help="Put events on a clock, as in 5min; else a row is a step.")] = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="Use only these, beside the target.")] = None,
    given: Annotated[list[str] | None, _repeatable("A column that is known in the target's own step.")] = None,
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
    holdout: Annotated[bool, typer.Option(help="Fit a second time, to score a held-out fifth.")] = True,
    threads: Threads = None,
    bins: Annotated[int, typer.Option(help="Quantile bins of a numeric column.", rich_help_panel="Kinds")] = 5,
    numeric: Annotated[list[str] | None, _repeatable("Bin this column.", "Kinds")] = None,
    symbol: Annotated[list[str] | None, _repeatable("Take each value of this column as a symbol.", "Kinds")] = None,
    text: Text = None,
    time_format: TimeFormat = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = ".",
    skip: Skip = None,
    missing: Missing = None,
) -> None:
    """Print the rules that predict a column of a log from its earlier rows."""
    model = CRF(
        target[0] if len(target) == 1 else target,
        horizon,
        given=given or (),
        l1=penalty(l1),
        expansion=Gradual() if gradual else AllLags(),
        lookahead=lookahead,
        bins=bins,
        n_threads=threads,
        verbose=True,
    )
    check_outputs([log], save, plot)
    check_picture(plot)
    spelling: dict[str, Any] = {"encoding": encoding, "decimal": decimal, "skip": skip, "missing": missing or ()}
    table = Table(log, **spelling)
    targets, _ = target_channels(target, table.match)
    chosen = None if columns is None else [*map(str, targets), *(given or ()), *_listed_columns(columns, table.names)]
    kinds = dict.fromkeys(numeric or (), "numeric") | dict.fromkeys(symbol or (), "symbol")
    history = History.read(
        log, chosen, episode, time, step, kinds=kinds, time_format=time_format, text=text or (), **spelling
    )
    report.show_history(history)
    model.fit(history)
    if save:
        model.save(save)
    held_out = report.hold_out(model, history) if holdout else None
    if json:
        print(report.as_json(model, history, held_out))
    else:
        report.show_rules(model, held_out, top)
    _draw(model, plot)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From pulse discover --save.")],
    log: Log,
    out: Annotated[Path | None, typer.Option(help="The CSV file to write; by default, standard output.")] = None,
    threads: Threads = None,
    text: Text = None,
    time_format: TimeFormat = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = ".",
    skip: Skip = None,
    missing: Missing = None,
) -> None:
    """Write each row's class probabilities. The log needs the model's episode and time, and what its rules use."""
    check_outputs([model, log], out)
    crf = restore_crf(load_archive(model, {KIND: VERSION}))
    crf.n_threads, fitted = threads, crf._fitted
    time_format, missing = time_format or fitted.spelling.time_format, [*fitted.spelling.missing, *(missing or ())]
    spelling: dict[str, Any] = {"encoding": encoding, "decimal": decimal, "skip": skip, "missing": missing}
    table = Table(log, **spelling)
    episode, time = (None if name is None else table.match(str(name)) for name in (fitted.episode, fitted.time))
    used = {table.match(str(name)): fitted.alphabets[name] for name in fitted.channels_used if name != fitted.episode}
    # With no rules, any other column serves to count the rows.
    channels = list(used) or [name for name in table.names if name not in (episode, time)][:1]
    text = [*(text or ()), *(name for name in channels if name not in used or used[name].has_text)]
    history = History.read(log, channels, episode, time, fitted.step, time_format=time_format, text=text, **spelling)
    report.warn_of_unseen_values(history, used)
    chances = pd.DataFrame(crf.predict_proba(history), columns=_class_headings(crf))
    if fitted.target.event is not None:
        ((name, alphabet),) = fitted.target.alphabets.items()
        chances = pd.DataFrame({f"P({name}={alphabet.labels[fitted.target.event]})": chances.to_numpy() @ crf.classes_})
    frame = pd.concat([history.index, chances], axis=1)
    if out is None:
        sys.stdout.write(csv_text(frame))
    else:
        write_csv(frame, out)
        notices.print(f"Wrote {len(frame):,} rows to {out}.")


@app.command()
def demo(plot: Plot = None) -> None:
    """Find the delayed causes of failures in a simulated log of pumps."""
    check_picture(plot)
    history = History(pump_log(), episode="pump", time="time", step="5min")
    report.show_history(history)
    model = CRF("event=failure", horizon=24, verbose=True).fit(history)
    held_out = report.hold_out(model, history)
    results.print(f"\n{TRUTH}\n", soft_wrap=True)
    report.show_rules(model, held_out, top=15)
    _draw(model, plot)


app.command()(maze)


def _listed_columns(columns: str, names: Sequence[str]) -> list[str]:
    return [columns] if columns in names else [name for name in columns.split(",") if name.strip()]


def _class_headings(model: CRF) -> list[str]:
    names = list(model._fitted.target.alphabets)
    values = model.classes_.tolist() if len(names) > 1 else [(label,) for label in model.classes_.tolist()]
    return ["P(" + ", ".join(f"{name}={value}" for name, value in zip(names, row, strict=True)) + ")" for row in values]


def _draw(model: CRF, path: Path | None) -> None:
    if path:
        from pulse._plots import save_lag_plot  # matplotlib is slow to import

        save_lag_plot(model, path)
        notices.print(f"Drew {path}.")
