"""The consoles of both command lines, on which users' text stays text."""

from typing import Any

from rich.console import Console
from rich.text import Text

from swar._io.printable import escaped


class _PlainConsole(Console):
    """Shows each string, also a table's cell, as one line of plain text. To print several lines, print each."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(markup=False, emoji=False, highlight=False, **settings)

    def render_str(self, text: str, **settings: Any) -> Text:
        return super().render_str(escaped(text), **settings)


results = _PlainConsole()
notices = _PlainConsole(stderr=True, soft_wrap=True)
