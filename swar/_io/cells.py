"""Typing a column of text. Where that would take a guess, the error names the value and the remedy."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_AMOUNT = r"\d[\d.,]*"
_WITH_SIGNS = rf"\([$€£¥]?{_AMOUNT}\)|-?[$€£¥]\s?-?{_AMOUNT}|-?{_AMOUNT}\s?[-%$€£¥]"  # as spreadsheets format them
_WITH_UNIT = rf"-?{_AMOUNT}\s[^\d\s]{{1,5}}"
_WITH_SEPARATORS = r"[+-]?(?:\d*[.,]\d+(?:[eE][+-]?\d+)?|\d{1,3}(?:[.,\s']\d{3})+(?:[.,]\d+)?)"  # 1,5 or 1 234.5
_MAX_LABELS_WITH_UNIT = 20  # "5 mg", "10 mg" and "20 mg" serve well as text
# A column is numbers with mistakes, not text, if few of its rows are words, or few of its distinct values.
_MAX_STRAY_ROW_SHARE = 0.25
_MAX_STRAY_WORDS = 2
_MIN_DISTINCT_NUMBERS = 10
_SAMPLED_DATES = 20  # the first values of a column decide whether it holds dates
_YEAR_THEN_DAY = ("%Y-%d", "%Y/%d", "%Y.%d", "%Y%d")  # pandas guesses these formats, which nobody writes
_FORMAT_ADVICE = "give the spelling with --time-format (time_format=), such as '%d/%m/%Y %H:%M'"


class AmbiguousDatesError(ValueError):
    """The dates fit both orders of day and month."""


def typed_column(column: pd.Series, untyped: bool, decimal: str, missing: Sequence[str]) -> pd.Series:
    """Trim text, blank the `missing` words, and make numbers or booleans of an `untyped` column of those."""
    if not pd.api.types.is_string_dtype(column.dropna()):
        if missing and column.dtype.kind in "if":
            column = column.mask(column.isin(pd.to_numeric(pd.Series(missing), errors="coerce").dropna()))
        return column
    codes, distinct = pd.factorize(column)
    words = pd.Series(distinct, dtype=object).str.strip().str.normalize("NFC")  # macOS stores accents apart
    words = words.mask(words.isin(["", *missing]))
    if untyped and words.notna().any():
        counts = np.bincount(codes[codes >= 0])
        words = _typed_words(words, counts, str(column.name), decimal)
    return pd.Series(words.array.take(codes, allow_fill=True), index=column.index, name=column.name)


def _typed_words(words: pd.Series, counts: np.ndarray, name: str, decimal: str) -> pd.Series:
    """`words` are a column's distinct values, and `counts` their numbers of rows."""
    present = words.notna()
    if words[present].str.lower().isin(["true", "false"]).all():
        return (words.str.lower() == "true").astype("boolean").mask(~present)
    if words.str.fullmatch(r"0\d+|\d{19,}", na=False).any():
        return words  # codes such as 007 are names, not amounts
    digits = words.str.translate(str.maketrans(",.", ".,")) if decimal == "," else words
    digits = digits.str.replace("−", "-")
    numbers = pd.to_numeric(digits, errors="coerce")
    stray = present & numbers.isna() & (words.str.lower() != "nan")
    if not stray.any():
        whole = words[present].str.fullmatch(r"[+-]?\d+").all()
        return pd.to_numeric(digits, dtype_backend="numpy_nullable") if whole else numbers.astype(float)
    _check_strays_are_text(words[stray], name)
    few_rows = counts[stray].sum() <= _MAX_STRAY_ROW_SHARE * counts[present].sum()
    few_words = stray.sum() <= _MAX_STRAY_WORDS and numbers.notna().sum() >= _MIN_DISTINCT_NUMBERS
    if few_rows or few_words:
        example = words[stray].iloc[0]
        raise ValueError(
            f"Column {name!r} holds numbers, but also {example!r}. Correct it, "
            f"mark it as no value with --missing {example!r} (missing=), {_text_advice(name)}."
        )
    return words


def _check_strays_are_text(strays: pd.Series, name: str) -> None:
    """Refuse values that did not parse as numbers, but are numbers with separators, signs or units."""
    example = strays.iloc[0]
    if strays.str.fullmatch(_WITH_SEPARATORS).mean() > 0.5:
        raise ValueError(
            f"Column {name!r} holds {example!r}. Give the decimal mark with --decimal (decimal=), "
            f"remove any thousands separators, {_text_advice(name)}."
        )
    measurements = len(strays) > _MAX_LABELS_WITH_UNIT and strays.str.fullmatch(_WITH_UNIT).all()
    if measurements or strays.str.fullmatch(_WITH_SIGNS).all():
        raise ValueError(
            f"Column {name!r} holds {example!r}. Save it as plain numbers, such as -12.5, {_text_advice(name)}."
        )


def _text_advice(name: str) -> str:
    return f"or keep the column as text with --text {name!r} (text=)"


def with_times_read(column: pd.Series, time_format: str | None) -> pd.Series:
    """Times in place of text, if most of a column's first values are dates."""
    words = column.dropna()
    if words.empty or not pd.api.types.is_string_dtype(words):
        return column
    first = words.head(_SAMPLED_DATES)
    if time_format and _read_times(first, time_format).notna().mean() > 0.5:
        return parse_times(words, time_format).reindex(column.index)
    if first.map(_is_date).mean() > 0.5:
        return parse_times(words, None).reindex(column.index)
    return column


def _is_date(word: str) -> bool:
    return any("%d" in spelling and "%Y" in spelling for spelling in _spellings(word))


def parse_times(column: pd.Series, time_format: str | None, day_first: bool | None = None) -> pd.Series:
    """Dates in one spelling, which the first of them shows. Times with an offset are compared in UTC.

    `day_first` decides for dates that fit both orders.
    """
    words = column.astype(str).str.strip()
    readings = _readings(words, time_format)
    if day_first is not None:
        readings = {spelling: times for spelling, times in readings.items() if _is_day_first(spelling) == day_first}
    best, *others = readings.values()
    for other in others:
        if not other.equals(best):
            example = words[other != best].iloc[0]
            raise AmbiguousDatesError(
                f"Column {column.name!r} holds {example!r}, which could be day or month first: {_FORMAT_ADVICE}."
            )
    return best.dt.tz_localize(None)


def settled_order(column: pd.Series) -> bool | None:
    """Whether the day comes first, if these are dates such as 13/01/2024, which fit only one order."""
    orders = {_is_day_first(spelling) for spelling in _readings(column.astype(str).str.strip(), None)}
    return orders.pop() if len(orders) == 1 else None


def _is_day_first(spelling: str) -> bool | None:
    """None for a spelling that leaves no doubt, with the year first or the month in words."""
    first_fields = "".join(re.findall("%[dmYy]", spelling)[:2])
    return {"%d%m": True, "%m%d": False}.get(first_fields)


def _readings(words: pd.Series, time_format: str | None) -> dict[str, pd.Series]:
    """The times under each spelling that fits all the words."""
    spellings = [time_format] if time_format else _spellings(words.iloc[0])
    readings = {spelling: _read_times(words, spelling) for spelling in spellings}
    best = min(readings.values(), key=lambda times: times.isna().sum())
    unread = best.isna() | words.isin(["now", "today"])  # pandas would put the present in their place
    if unread.any():
        raise ValueError(
            f"Column {words.name!r} holds {words[unread].iloc[0]!r}, which is no time. Correct it, or {_FORMAT_ADVICE}."
        )
    return {spelling: times for spelling, times in readings.items() if times.notna().all()}


def _read_times(words: pd.Series, spelling: str) -> pd.Series:
    try:
        return pd.to_datetime(words, format=spelling, errors="coerce", utc=True)
    except re.error as error:
        raise ValueError(f"The time format {spelling!r} names a field twice. Months are %m, minutes %M.") from error
    except ValueError as error:
        raise ValueError(
            f"Cannot use the time format {spelling!r}: {error}. Write it like '%d/%m/%Y %H:%M'."
        ) from error


def _spellings(word: str) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # pandas warns when only one order of day and month fits
        guesses = {guess_datetime_format(word, dayfirst=dayfirst) for dayfirst in (False, True)}
    plausible = [guess for guess in guesses if guess and not guess.startswith(_YEAR_THEN_DAY)]
    return ["ISO8601", *sorted(plausible)]
