"""Options that several commands have."""

from pathlib import Path
from typing import Annotated, Any

import typer

Logs = Annotated[
    list[Path],
    typer.Argument(
        metavar="LOG...",
        help="CSV, TSV, Parquet, JSON Lines or XES, or a folder or quoted glob of Parquet. Several are one log.",
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="From pulse discover --save.")]
Episode = Annotated[str | None, typer.Option(metavar="COL", help="The case of each row. Lags stay inside it.")]
Time = Annotated[str | None, typer.Option(metavar="COL", help="Orders the rows; by default, file order.")]
TimeUnit = Annotated[
    str | None, typer.Option(metavar="UNIT", help="Of times that are numbers: D, h, min, s, ms, us or ns since 1970.")
]
Step = Annotated[str | None, typer.Option(help="Put events on a clock, as in 5min; else a row is a step.")]
AttributesFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table with a row per episode, whose columns hold throughout.")
]
Horizon = Annotated[str, typer.Option(help="How far to look back: a number of steps, or a duration such as 60D.")]
Plot = Annotated[Path | None, typer.Option(help="Draw which channel matters at which lag: .png, .svg or .pdf.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default, one per core.")]


def repeatable(text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar="COL", help=f"{text} Repeatable.", rich_help_panel=panel)


Text = Annotated[list[str] | None, repeatable("Never read this column as numbers.", "Kinds")]
Numeric = Annotated[list[str] | None, repeatable("Bin this column.", "Kinds")]
Symbol = Annotated[list[str] | None, repeatable("Take each value of this column as a symbol.", "Kinds")]
Lookahead = Annotated[int, typer.Option(help="2 also finds conditions that only matter together.")]


def steps_or_duration(horizon: str) -> Any:
    try:
        return int(horizon)
    except ValueError:
        return horizon


def penalty(l1: str) -> Any:
    try:
        return float(l1)
    except ValueError:
        return l1
