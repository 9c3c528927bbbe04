"""The options of the file reader, which both command lines have."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer


def _option(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Reading files", **limits)


@dataclass(frozen=True, kw_only=True)  # so that they come after a command's own
class ReaderOptions:
    time_format: Annotated[str | None, _option("The times' spelling, as in %d/%m/%Y %H:%M.")] = None
    encoding: Annotated[str, _option("Any that Python knows, such as cp1252 or utf-16.")] = "utf-8"
    decimal: Annotated[str, _option("Give , for decimal commas that the file does not prove.")] = "."
    skip: Annotated[int | None, _option("Lines above the header, if another is taken for it.", min=0)] = None
    missing: Annotated[list[str] | None, _option("A further word that means 'no value'. Repeatable.")] = None
    sheet: Annotated[str | None, _option("Of a workbook; by default, the first with 20 rows, or the longest.")] = None
