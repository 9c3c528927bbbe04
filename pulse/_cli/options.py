"""Options that several commands have."""

from typing import Annotated, Any

import typer

Lookahead = Annotated[int, typer.Option(help="2 also finds conditions that only matter together.")]


def penalty(l1: str) -> Any:
    try:
        return float(l1)
    except ValueError:
        return l1
