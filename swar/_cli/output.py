"""What the commands print and draw."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.table import Column, Table

import swar
from swar._io.atomic import replacing
from swar._io.terminal import results
from swar._selection.distinct_masks import count_masks

_MASKS_LISTED = 5


def describe_masks(masks: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
    distinct, counts = count_masks(masks)
    commonest = [
        {"columns": [names[j] for j in np.flatnonzero(mask).tolist()], "rows": int(count), "share": count / len(masks)}
        for mask, count in zip(distinct[:_MASKS_LISTED], counts, strict=False)
    ]
    rates = dict(zip(names, masks.mean(axis=0).tolist(), strict=True))
    return {"selection_rates": rates, "n_masks": len(distinct), "commonest_masks": commonest}


def print_table(columns: Sequence[Column | str], rows: Sequence[Sequence[str]]) -> None:
    headers = (Column(column, overflow="fold") if isinstance(column, str) else column for column in columns)
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    results.print()
    results.print(table)


def draw_masks(masks: np.ndarray, names: Sequence[str], path: Path) -> None:
    with replacing(path) as scratch:
        swar.plot_masks(masks, names).savefig(scratch)
