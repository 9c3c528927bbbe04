"""The options of the file reader, which both command lines have."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer


def _option(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Reading files", **limits)


@dataclass(frozen=True, kw_only=True)  # so that they come after a command's own
class ReaderOptions:
    time_format: Annotated[
        str | None, _option("How dates are written, as in %d/%m/%Y %H:%M. By default, the whole column decides.")
    ] = None
    encoding: Annotated[str, _option("The text's encoding, such as cp1252 or utf-16.")] = "utf-8"
    decimal: Annotated[str, _option("The decimal mark. Give a comma if 1,234 is a little over one.")] = "."
    skip: Annotated[
        int | None, _option("The number of lines above the header. By default, the header is searched for.", min=0)
    ] = None
    missing: Annotated[
        list[str] | None, _option("A value that means 'missing', such as -999, beside the usual ones. Repeatable.")
    ] = None
    sheet: Annotated[
        str | None, _option("The workbook's sheet to read. By default, the first with 20 rows, or else the longest.")
    ] = None
