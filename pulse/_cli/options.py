"""Options that several commands have."""

from pathlib import Path
from typing import Annotated, Any

import typer

Log = Annotated[
    Path,
    typer.Argument(
        metavar="LOG", help="CSV, TSV, Parquet or JSON Lines; or a folder or a quoted glob of Parquet files."
    ),
]
Plot = Annotated[Path | None, typer.Option(help="Draw which channel matters at which lag: .png, .svg or .pdf.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default, one per core.")]


def repeatable(text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar="COL", help=f"{text} Repeatable.", rich_help_panel=panel)


Text = Annotated[list[str] | None, repeatable("Never read this column as numbers.", "Kinds")]
Lookahead = Annotated[int, typer.Option(help="2 also finds conditions that only matter together.")]


def penalty(l1: str) -> Any:
    try:
        return float(l1)
    except ValueError:
        return l1
