"""The options of the file reader, which both command lines have."""

from typing import Annotated

import typer

_PANEL = "Reading files"  # the heading of these options in --help
Encoding = Annotated[str, typer.Option(help="Any that Python knows, such as cp1252 or utf-16.", rich_help_panel=_PANEL)]
Decimal = Annotated[
    str, typer.Option(help="Give , for decimal commas that the file does not prove.", rich_help_panel=_PANEL)
]
Skip = Annotated[
    int | None, typer.Option(min=0, help="Lines above the header, if another is taken for it.", rich_help_panel=_PANEL)
]
TimeFormat = Annotated[
    str | None, typer.Option(help="The times' spelling, as in %d/%m/%Y %H:%M.", rich_help_panel=_PANEL)
]
Missing = Annotated[
    list[str] | None, typer.Option(help="A further word that means 'no value'. Repeatable.", rich_help_panel=_PANEL)
]
Sheet = Annotated[str | None, typer.Option(help="Of a workbook; by default, the first.", rich_help_panel=_PANEL)]
