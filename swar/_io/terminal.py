"""What both command lines share: consoles, the options of the file reader, and one-line errors."""

import io
import sys
import warnings
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

# Without markup and emoji codes, users' text is printed as it is.
results = Console(markup=False, emoji=False, highlight=False)
notices = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)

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


def run(app: typer.Typer) -> None:
    """Run a command line on which a warning is one line, and a user's mistake is one line and status 1."""

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        notices.print(f"Warning: {Text.from_ansi(str(message)).plain}", style="yellow")

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe's default encoding may lack users' labels
    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        try:
            app()
        except (ValueError, OSError) as error:
            notices.print(f"Error: {' '.join(str(error).splitlines())}", style="red")
            sys.exit(1)
        except MemoryError as error:
            notices.print(f"Error: Out of memory. Use fewer rows or columns. {error}".strip(), style="red")
            sys.exit(1)
