"""Checks that tables agree on the type of a column that they share. Unchecked, 1 and "1" would be two values."""

from collections.abc import Hashable, Mapping
from itertools import permutations

import pandas as pd

ID_ADVICE = "Give the episodes' ids one type."
TIME_ADVICE = "Give the times one type, or name the unit of the numbers with --time-unit (time_unit=)."
CHANNEL_ADVICE = "Give it one type, rename one of them, or read both as text with --text (text=)."

_IN_WORDS = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], "numbers"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "timestamps"),
    **dict.fromkeys(["timedelta64", "timedelta"], "durations"),
    "string": "text",
    "boolean": "booleans",
}


def value_type(values: pd.Series) -> str | None:
    """None if there are no values, or if they are of several types themselves."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.cat.categories
    return _IN_WORDS.get(pd.api.types.infer_dtype(values)) if values.notna().any() else None


def require_one_type(name: Hashable, types: Mapping[str, str | None], advice: str) -> None:
    """`types` are by table."""
    first_tables: dict[str, str] = {}
    for table, found in types.items():
        if found is not None:
            first_tables.setdefault(found, table)
    if len(first_tables) > 1:
        one, other, *_ = (f"{found} in {table}" for found, table in first_tables.items())
        raise ValueError(f"Column {name!r} holds {one}, but {other}. {advice}")


def require_one_id_type(ids: Mapping[str, pd.Series]) -> None:
    name = next(iter(ids.values())).name
    require_one_type(name, {table: value_type(values) for table, values in ids.items()}, ID_ADVICE)


def require_one_id_spelling(ids: Mapping[str, pd.Series]) -> None:
    """Of ids that were read as text. A program that took them for floats writes 1 as 1.0."""
    distinct = {table: values.dropna().drop_duplicates().astype(str) for table, values in ids.items()}
    for (table, own), (other_table, others) in permutations(distinct.items(), 2):
        whole = own.str.removesuffix(".0")
        misspelt = whole[~whole.isin(own) & whole.isin(others)]
        if len(misspelt):
            example = misspelt.iloc[0]
            raise ValueError(
                f"Column {own.name!r} holds '{example}.0' in {table}, but '{example}' in {other_table}. {ID_ADVICE}"
            )
