"""Finds the header among a table's first rows, below any titles, comments and details of an export."""

import re
from collections.abc import Sequence
from statistics import mode

from swar._io.cells import NO_VALUE

Row = Sequence[str]  # its cells, without outer spaces

_VALUE = re.compile(r"[-+]?[\d.,][-+\d.,:/ Te]*")  # a number or a date
_DATE = re.compile(r"\d+[-./]\d+[-./]\d+")
_GAP = re.compile(f"|{NO_VALUE}", re.IGNORECASE)
_MAX_DETAILS = 30  # rows above the header that are as wide as the table, and are no comments


def header_row(rows: Sequence[Row], may_have_titles: bool) -> int:
    """The header's position. A row that could be it is passed over only for one that is unlike the rows below."""
    filled = [position for position, row in enumerate(rows) if any(row)]
    if not may_have_titles:
        return filled[0]
    body = _typical_rows([rows[position] for position in filled])
    n_cells = len(body[0])
    n_used = max(map(used_width, body))
    wide = [position for position in filled if len(rows[position]) >= n_used and used_width(rows[position]) <= n_cells]
    if _are_values(rows[wide[0]]):
        return filled[0]  # either the names are numbers, or it is the rows that do not fit

    def n_filled(position: int) -> int:
        return sum(map(bool, rows[position]))

    candidates = [position for position in wide if not is_comment(rows[position])][:_MAX_DETAILS] or wide
    full = [position for position in candidates if all(rows[position][1:n_used])]  # an index needs no name
    if not full:
        return max(candidates, key=n_filled)
    after_blanks = [position for position in filled[1:] if not any(rows[position - 1])]
    set_off = after_blanks if len(after_blanks) == 1 else []  # by the one blank line that ends the titles
    if n_used == 2:  # titles and details fill such rows too
        after_a_date = full[1:2] if _DATE.search(rows[full[0]][1]) else []
        for position in [*set_off, *after_a_date]:
            if position in full and _stands_out(rows[position], body):
                return position
    # A header may leave a column without a name, or begin with a #.
    rivals = [position for position in wide if position < full[0] and n_filled(position) > 1]
    if not _are_values(rows[full[0]]):
        rivals = [position for position in rivals if not rows[position][0].startswith("# ")]
    if not rivals or full[0] in set_off or _stands_out(rows[full[0]], body):
        return full[0]
    return max(rivals, key=lambda position: n_filled(position) + (position == rivals[0]))


def column_names(header: Row, below: Sequence[Row]) -> tuple[list[str], list[str]]:
    """All columns, and among them the index that pandas and R save with no name. A trailing separator makes none."""
    width = min(len(header), max(map(used_width, [header, *below])))
    names = [name or f"column{n:0{len(str(width - 1))}}" for n, name in enumerate(header[:width])]
    return names, [] if header[0] else names[:1]


def used_width(row: Row) -> int:
    """Up to its last filled cell."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1]), 0)


def is_comment(row: Row) -> bool:
    return re.match(r"#(?!\d)", row[0]) is not None


def _typical_rows(rows: Sequence[Row]) -> list[Row]:
    """The rows of the commonest width in the later half, which lies below any titles."""
    table = [row for row in rows if not is_comment(row)] or [rows[0]]
    later_half = table[len(table) // 2 :]
    n_cells = mode(map(len, later_half))
    return [row for row in later_half if len(row) == n_cells]


def _are_values(row: Row) -> bool:
    return all(map(_VALUE.fullmatch, filter(None, row)))


def _stands_out(row: Row, body: Sequence[Row]) -> bool:
    """Whether it has words where the body has numbers or dates; or else new words where the body repeats its own."""
    below = [other for other in body if other is not row]
    columns = [
        (cell, [other[n] for other in below if not _GAP.fullmatch(other[n])])
        for n, cell in enumerate(row[: len(body[0])])
    ]
    if over_values := [cell for cell, column in columns if cell and column and _are_values(column)]:
        return not any(_VALUE.fullmatch(cell) or _GAP.fullmatch(cell) for cell in over_values)
    are_new = [
        cell not in column and not _GAP.fullmatch(cell)
        for cell, column in columns
        if column and 2 * len(set(column)) <= len(column)
    ]
    return bool(are_new) and all(are_new)
