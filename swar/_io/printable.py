"""Users' text in a form that cannot act on a terminal, or spoil a picture or a page."""

import sys


def escaped(text: str) -> str:
    """With control characters, line breaks and whatever else is invisible spelt out, as Python's `repr` does."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def print_progress(message: str) -> None:
    print(escaped(message), file=sys.stderr, flush=True)
