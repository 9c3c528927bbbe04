"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

MAX_SEED = 2**32 - 1

Seed = Annotated[int, typer.Option(min=0, max=MAX_SEED, help="Fixes the result.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the masks to this .png, .svg or .pdf file.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
EnvId = Annotated[str, typer.Argument(help="A Gymnasium id, such as Pendulum-v1 or my_module:MyEnv-v0.")]
