"""Finds the header among a table's first rows, below any titles, comments and details of an export."""

import re
from collections import Counter
from collections.abc import Sequence

Row = Sequence[str]  # its cells, without outer spaces

_VALUE = re.compile(r"[-+]?[\d.,][-+\d.,:/ Te]*")  # a number or a date


def header_row(rows: Sequence[Row]) -> int:
    """The position of the row with the most names, down to the first that has a name for every column."""
    filled = [position for position, row in enumerate(rows) if any(row)]
    table = [rows[position] for position in filled if not is_comment(rows[position])] or [rows[filled[0]]]
    body = table[len(table) // 2 :]
    n_cells = Counter(map(len, body)).most_common(1)[0][0]
    n_used = max(used_width(row) for row in body if len(row) == n_cells)

    def has_tables_width(row: Row) -> bool:
        return len(row) >= n_used and used_width(row) <= n_cells

    def is_full(row: Row) -> bool:
        is_detail = n_used == 2 and _has_values(row)  # such as: Exported, 2024-03-08
        return has_tables_width(row) and all(row[n_used > 1 : n_used]) and not is_comment(row) and not is_detail

    last = next((position for position in filled if is_full(rows[position])), filled[-1])
    stands_out = not _has_values(rows[last]) and _has_values(body[-1])
    if last == filled[0] or stands_out:
        return last
    counts = Counter(cell for row in rows[last + 1 :] for cell in enumerate(row))

    def merit(position: int) -> tuple[bool, int, bool, int]:
        row = rows[position]
        n_names = sum(bool(cell) and not _VALUE.fullmatch(cell) and not counts[n, cell] for n, cell in enumerate(row))
        is_index = is_full(row) and not row[0]  # which needs no name
        return n_names > 0 and has_tables_width(row), n_names + is_index, not is_comment(row), sum(map(bool, row))

    return max((position for position in filled if position <= last), key=merit)


def column_names(header: Row, below: Sequence[Row]) -> tuple[list[str], list[str]]:
    """All columns, and among them the index that pandas and R save with no name. A trailing separator makes none."""
    width = min(len(header), max(map(used_width, [header, *below])))
    names = [name or f"column{n:0{len(str(width - 1))}}" for n, name in enumerate(header[:width])]
    return names, [] if header[0] else names[:1]


def used_width(row: Row) -> int:
    return next((n for n in range(len(row), 0, -1) if row[n - 1]), 0)


def _has_values(row: Row) -> bool:
    return any(map(_VALUE.fullmatch, row))


def is_comment(row: Row) -> bool:
    return row[0].startswith("#")
