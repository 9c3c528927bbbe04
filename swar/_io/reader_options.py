"""The options of the file reader, which both command lines have."""

from typing import Annotated

import typer

_PANEL = "Reading text files"  # the heading of these options in --help
Encoding = Annotated[str, typer.Option(help="utf-8, utf-16 or latin-1.", rich_help_panel=_PANEL)]
Decimal = Annotated[str, typer.Option(help="The decimal mark: . or ,", rich_help_panel=_PANEL)]
Skip = Annotated[int | None, typer.Option(min=0, help="Lines above the header.", rich_help_panel=_PANEL)]
TimeFormat = Annotated[
    str | None, typer.Option(help="The times' spelling, as in %d/%m/%Y %H:%M.", rich_help_panel=_PANEL)
]
Missing = Annotated[
    list[str] | None, typer.Option(help="A word that means 'no value'. Repeatable.", rich_help_panel=_PANEL)
]
