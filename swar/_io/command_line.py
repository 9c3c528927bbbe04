"""What both command lines share: commands whose work is imported when they run, and one-line errors."""

import inspect
import io
import pkgutil
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperGroup

from swar._io.interrupts import unwinding_on_ctrl_c
from swar._io.printable import escaped
from swar._io.terminal import notices

_GYMNASIUM_COLOUR = re.compile(r"\A\x1b\[33m(WARN: .*)\x1b\[0m\Z", re.DOTALL)


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        cls=_Commands, help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


def add_command(app: typer.Typer, options: type, work: str) -> None:
    """`options` is a dataclass whose docstring is the help. `work`, as in "module:command", is called with one."""

    def command(**values: Any) -> None:
        function = pkgutil.resolve_name(work)
        with unwinding_on_ctrl_c():
            function(options(**values))

    command.__signature__ = inspect.signature(options)  # type: ignore[attr-defined]
    app.command(work.partition(":")[2], help=options.__doc__)(command)


def run(app: typer.Typer) -> None:
    """Run a command line on which a warning is one line, and a user's mistake is one line and status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a pipe's default encoding may lack users' labels
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app()
        except (ValueError, OSError) as error:
            notices.print(f"Error: {_on_one_line(str(error))}", style="red")
            sys.exit(1)
        except MemoryError as error:
            notices.print(f"Error: Out of memory. Use fewer rows or columns. {error}".strip(), style="red")
            sys.exit(1)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    text = _GYMNASIUM_COLOUR.sub(r"\1", str(message))
    notices.print(f"Warning: {_on_one_line(text)}", style="yellow")


def _on_one_line(message: str) -> str:
    return message.rstrip("\n").replace("\n", " ")


class _Commands(TyperGroup):
    """Typer prints a usage error on a console of its own, with the arguments, which may be files' names."""

    def parse_args(self, context: Any, arguments: list[str]) -> Any:
        # Only to find that the group's --help is absent, Typer would import pydantic, which is slow.
        names_a_command = bool(arguments) and arguments[0] in self.commands
        self.add_help_option = not names_a_command
        with _escaping_usage_errors():
            return super().parse_args(context, arguments)

    def invoke(self, context: Any) -> Any:
        with _escaping_usage_errors():
            return super().invoke(context)


@contextmanager
def _escaping_usage_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if hasattr(error, "format_message") and hasattr(error, "message"):  # Typer does not export their class
            error.message = escaped(error.message)
        raise
