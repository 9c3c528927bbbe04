"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the result.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the masks to this .png, .svg or .pdf file.")]
