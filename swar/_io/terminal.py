"""The consoles of both command lines."""

from rich.console import Console

# Without markup and emoji codes, users' text is printed as it is.
results = Console(markup=False, emoji=False, highlight=False)
notices = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)
