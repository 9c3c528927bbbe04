"""Times that are text. A word shows its own format; the whole column shows the order of day and month, and the zone."""

import calendar
import contextlib
import datetime
import re
import warnings
import zoneinfo
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from swar._io.cells import NO_VALUE
from swar._io.database import open_database

Batches = Callable[[], Iterable[pd.Series]]  # a column that may be beyond memory, to be gone through more than once

_FORMAT_ADVICE = "give the spelling with --time-format (time_format=), such as '%d/%m/%Y %H:%M'"
_ORDERS = ("dmy", "mdy", "ymd")
_MAX_FORMATS = 200  # in one column. Each offset makes one
_MAX_DATE_CHARACTERS = 80
_SAMPLED_ROWS = 4_000  # of a batch, to try an order on and to find its zone by
_SAMPLED_WORDS = 20  # of a column, to tell whether it holds dates
# Hours ahead of UTC. The North American names are those of RFC 5322.
_ZONE_HOURS = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2},
    **{"EEST": 3, "MSK": 3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"AKST": -9, "AKDT": -8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "JST": 9},
}
_NAMES: dict[str, Any] = {
    "%A": calendar.day_name,
    "%a": calendar.day_abbr,
    "%B": calendar.month_name,
    "%b": calendar.month_abbr,
}
_FIELDS = {name.lower(): field for field, names in _NAMES.items() for name in names}
_FILLERS = ("t", "at", "of", "st", "nd", "rd", "th")
# DuckDB would take 24 for the year 24, and "infinity" for a time: in version 1.4, for the start of 1900.
_STRPTIME = """
    SELECT if(year(t) BETWEEN 1000 AND 9999 AND (t != '1900-01-01' OR regexp_matches(word, '[0-9]')), t, NULL) AS t
    FROM (SELECT word, try_strptime(word, ?) t FROM words)
"""
_CLOCK = re.compile(
    r"""(?<!\d)(?P<digits>\d\d?:\d\d(:\d\d([.,:]\d+)?)? | (?<=\d[ ])\d\d?\.\d\d\.\d\d$ | \d\d?(?=\s?[AP]M\b))
    (?P<half>\s?[AP]M\b)?
    (?P<zone>[ ]?(GMT|UTC)?(?P<sign>[+-])(?P<hours>\d\d?)(:?(?P<minutes>\d\d))?([ ]?[(\[].*|[ ][A-Z]+)?
        | [ ]?(?P<name>Z\b|[A-Z]{3}[A-Z/_]*+)(?![ ]\d\d?\b))?""",
    re.VERBOSE | re.IGNORECASE,
)
_SHORT_ISO = re.compile(r"\d{4}([-/]\d\d)?|\d{8}([T ]?\d{4,6})?")
# Spellings that strptime lacks: fractions past the microsecond, p.m. and Sept.
_RESPELLINGS = {r"([.,]\d{6})\d+": r"\1", r"([aApP])\.[mM]\.": r"\1M", r"\b(Sep)t\b": r"\1"}


class _Format(NamedTuple):
    pattern: str  # for strptime, with the zone as plain text
    offset: datetime.timedelta | None = None
    unknown_zone: str = ""


class _NoTimeError(ValueError):
    def __init__(self, words: pd.Series, row: int | np.integer) -> None:
        self.row = words.index[row]
        self.word = words.iloc[row]
        super().__init__(
            f"Column {words.name!r} holds {self.word!r}, which is no time. Correct it, or {_FORMAT_ADVICE}."
        )


@dataclass(frozen=True)
class Spelling:
    """How a column writes its times."""

    stated_format: str | None = None
    order: str | None = None  # of day, month and year, where the words do not show it
    zone: str | None = None

    def read(self, words: pd.Series) -> pd.Series:
        """In UTC if they have offsets, until the zone is known."""
        times = _in_stated_format(words, self.stated_format) if self.stated_format else _parsed(words, self.order)
        return times.dt.tz_convert(self.zone) if self.zone else times

    def offset_of(self, word: str) -> datetime.timedelta | None:
        if self.stated_format:
            return pd.to_datetime(word, format=self.stated_format).utcoffset()
        return (_format_of(word, self.order) or _Format("")).offset


class Reading(NamedTuple):
    """One way to read a whole column."""

    spelling: Spelling
    times: pd.Series  # of the column's last batch
    span: pd.Timedelta = pd.Timedelta(0)  # from its earliest time to its latest


def readings_of(batches: Batches, stated_format: str | None) -> list[Reading]:
    """Each way to read all the words. There are several if the day and the month could change places."""
    try:
        return [_reading(batches, Spelling(stated_format))]
    except _NoTimeError as error:
        if not _format_of(error.word, _ORDERS[0]):
            raise
        errors = [error]
    readings = []
    for order in _ORDERS if _format_of(errors[0].word, "ymd") else _ORDERS[:2]:
        try:
            readings.append(_reading(batches, Spelling(order=order)))
        except _NoTimeError as error:
            errors.append(error)
    if not readings:
        raise max(errors, key=lambda error: error.row)
    # 20/01/24 could be a day in 2020, but few write it so, and a month of such days would span 30 years.
    shortest = min(reading.span for reading in readings)
    return [reading for reading in readings if reading.spelling.order != "ymd" or reading.span == shortest]


def only_reading(readings: Sequence[Reading], batches: Batches) -> Reading:
    """The first, provided that all give the same times."""
    for other in readings[1:]:
        for words in batches():
            differing = words[readings[0].spelling.read(words) != other.spelling.read(words)]
            if len(differing):
                word = differing.iloc[0]
                doubt = "day or month" if other.spelling.order == "mdy" else "year or day"
                raise ValueError(
                    f"Column {words.name!r} holds {word!r}, which could be {doubt} first: {_FORMAT_ADVICE}."
                )
    return readings[0]


def are_dates(words: Sequence[object], stated_format: str | None = None) -> bool:
    """Whether most of them are. Three short numbers, as in 1.2.10, could be anything."""

    def is_date(word: str) -> bool:
        if stated_format and _time_in(word, _Format(stated_format)):
            return True
        formats = filter(None, (_format_of(word, order) for order in _ORDERS if not word.isdigit()))
        return any(
            re.search("%[YbBHI]", each.pattern) and "%d" in each.pattern and _time_in(word, each) for each in formats
        )

    sample = words[:: len(words) // _SAMPLED_WORDS + 1]
    return 2 * sum(isinstance(word, str) and is_date(word.strip()) for word in sample) > len(sample)


def with_dates_read(column: pd.Series, stated_format: str | None) -> pd.Series:
    """Times in place of text, if it spells dates. The usual words for no value then mean that."""
    if not are_dates(column.dropna().array, stated_format):
        return column
    words = column.dropna().str.strip()
    batches: Batches = partial(list, [words[~words.str.fullmatch(NO_VALUE, case=False)]])
    return only_reading(readings_of(batches, stated_format), batches).times.reindex(column.index)


def time_in(word: str) -> datetime.datetime | None:
    """One word's time, if it can be read in only one way."""
    times = {_time_in(word, form) for order in _ORDERS if (form := _format_of(word, order))} - {None}
    return times.pop() if len(times) == 1 else None


def _time_in(word: str, form: _Format) -> datetime.datetime | None:
    with contextlib.suppress(ValueError, re.error):
        time = datetime.datetime.strptime(_respelt(word), form.pattern)
        return time if form.offset is None else time.replace(tzinfo=datetime.timezone(form.offset))
    return None


def _reading(batches: Batches, spelling: Spelling) -> Reading:
    offsets: dict[pd.Timestamp, datetime.timedelta | None] = {}
    examples = {}  # by whether they have an offset
    ends = []
    for words in batches():
        if spelling.order and len(words) > _SAMPLED_ROWS:  # a wrong order is slow to fail on all rows
            spelling.read(words.iloc[:: len(words) // _SAMPLED_ROWS])
        times = spelling.read(words)
        ends += [times.min(), times.max()]
        examples[times.dt.tz is None] = words.iloc[0]
        _require_one_kind_of_zone(words.name, list(examples.values()))
        if times.dt.tz is not None:
            rows = slice(None, None, len(words) // _SAMPLED_ROWS + 1)
            offsets |= zip(times.iloc[rows], map(spelling.offset_of, words.iloc[rows]), strict=True)
    if offsets:
        spelling = replace(spelling, zone=zone_with(offsets))
        times = times.dt.tz_convert(spelling.zone)
    return Reading(spelling, times, max(ends).as_unit("s") - min(ends).as_unit("s"))


def zone_with(offsets: dict[pd.Timestamp, datetime.timedelta | None]) -> str:
    """A zone whose clocks had these offsets at these times, so that local days can be counted. Else UTC."""
    first, *others = {offset or datetime.timedelta() for offset in offsets.values()}
    if not others:
        return str(pa.timestamp("s", datetime.timezone(first)).tz)
    pairs = [(time.to_pydatetime(warn=False), offset) for time, offset in offsets.items()]
    for name in sorted(zoneinfo.available_timezones()):
        zone = zoneinfo.ZoneInfo(name)
        if all(time.astimezone(zone).utcoffset() == offset for time, offset in pairs):
            return name
    return "UTC"


def _parsed(words: pd.Series, order: str | None) -> pd.Series:
    """Arrow reads ISO 8601. Otherwise the first unread word gives a format, which DuckDB tries on all the unread."""
    cells = pa.chunked_array(pa.array(words, pa.large_string()))
    for kind in (pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")):  # ISO 8601
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:1].cast(kind)  # since Arrow goes on to the last row before it fails
            return cells.cast(kind).to_pandas().set_axis(words.index).rename(words.name)
    times = np.full(len(words), "NaT", "M8[us]")
    examples = {}  # by whether they have an offset, and by any zone that is not known
    with open_database() as database:
        for n_formats in range(_MAX_FORMATS + 1):
            unread = np.flatnonzero(np.isnat(times))
            if not len(unread):
                break
            word = words.iloc[unread[0]]
            if _respelt(word) != word:
                return _parsed(words.replace(_RESPELLINGS, regex=True), order)
            if n_formats == _MAX_FORMATS or not (form := _format_of(word, order)):
                raise _NoTimeError(words, unread[0])
            database.register("words", pa.table({"word": cells.take(unread) if n_formats else cells}))
            parsed = database.execute(_STRPTIME, [form.pattern]).fetchnumpy()["t"]
            local = np.ma.filled(parsed, np.datetime64("NaT", "us"))
            if np.isnat(local[0]):
                raise _NoTimeError(words, unread[0])
            times[unread] = local - np.timedelta64(form.offset or 0, "us")
            examples[form.offset is not None, form.unknown_zone] = word
            _require_one_kind_of_zone(words.name, list(examples.values()))
    column = pd.Series(times, words.index, name=words.name)
    return column.dt.tz_localize("UTC") if (True, "") in examples else column


def _respelt(word: str) -> str:
    for old, new in _RESPELLINGS.items():
        word = re.sub(old, new, word)
    return word


def _require_one_kind_of_zone(name: object, examples: Sequence[str]) -> None:
    if len(examples) > 1:
        raise ValueError(
            f"Column {name!r} holds {examples[0]!r} and {examples[1]!r}, which cannot be compared. "
            "Give every time an offset, such as +02:00, or none."
        )


def _format_of(word: str, order: str | None) -> _Format | None:
    """None for a word that is no date, or that needs an `order`."""
    if len(word) > _MAX_DATE_CHARACTERS or "%" in word or not re.search(r"\d", word):
        return None
    word = _respelt(word)
    if _SHORT_ISO.fullmatch(local := word.removesuffix("Z")):
        with warnings.catch_warnings(action="ignore"):
            guess = guess_datetime_format(local) or ""
        if not guess.startswith("%Y"):
            return None
        return _Format(guess) if local == word else _Format(f"{guess}Z", datetime.timedelta())
    clock = _CLOCK.search(word)
    date = _date_pattern(word if clock is None else f"{word[: clock.start()]}\0{word[clock.end() :]}", order)
    if date is None or clock is None:
        return _Format(date) if date else None
    fields = iter(["%I" if clock["half"] else "%H", "%M", "%S", "%f"])
    time = re.sub(r"\d+", lambda _: next(fields), clock["digits"]) + re.sub(r"\w+", "%p", clock["half"] or "")
    pattern = date.replace("\0", time + (clock["zone"] or ""))
    if clock["sign"]:
        offset = datetime.timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return _Format(pattern, -offset if clock["sign"] == "-" else offset)
    name = (clock["name"] or "").upper()
    if name in _ZONE_HOURS:
        return _Format(pattern, datetime.timedelta(hours=_ZONE_HOURS[name]))
    return _Format(pattern, None, name)


def _date_pattern(date: str, order: str | None) -> str | None:
    """A strptime pattern for a word whose time of day, if it has one, is replaced by a null character."""
    names = [name.lower() for name in re.findall(r"[^\W\d_]+", date)]
    widths = [len(digits) for digits in re.findall(r"\d+", date)]
    if not all(name in _FIELDS or name in _FILLERS for name in names) or not set(widths) <= {1, 2, 4, 8}:
        return None
    if widths == [8]:
        return re.sub(r"\d+", "%Y%m%d", date)
    if any(_FIELDS.get(name) in ("%b", "%B") for name in names):
        # The month has a name, so the numbers are a year, or a year and a day.
        order = "dy"
        if widths[:1] == [4]:
            order = "y" if len(widths) == 1 else "yd"
    elif widths[:1] == [4]:
        order = "ymd"
    if order is None or len(order) != len(widths):
        return None
    fields = [
        ("%Y" if width == 4 else "%y") if part == "y" else f"%{part}" for part, width in zip(order, widths, strict=True)
    ]
    if max(widths) > 2 and "%Y" not in fields:
        return None
    date = re.sub("[A-Za-z]+", lambda name: _FIELDS.get(name[0].lower(), name[0]), date)
    return re.sub(r"\d+", lambda _: fields.pop(0), date)


def _in_stated_format(words: pd.Series, stated_format: str) -> pd.Series:
    try:
        times = pd.to_datetime(words, format=stated_format, errors="coerce", utc=True)
    except re.error as error:
        raise ValueError(
            f"The time format {stated_format!r} names a field twice. Months are %m, minutes %M."
        ) from error
    except ValueError as error:
        raise ValueError(
            f"Cannot use the time format {stated_format!r}: {error}. Write it like '%d/%m/%Y %H:%M'."
        ) from error
    unread = words[times.isna() | words.isin(["now", "today"])]  # pandas would put the present there
    if len(unread):
        raise ValueError(
            f"Column {words.name!r} holds {unread.iloc[0]!r}, which is no time in the format {stated_format!r}. "
            "Correct it, or give another with --time-format (time_format=), such as ISO8601."
        )
    return times.dt.tz_localize(None) if Spelling(stated_format).offset_of(words.iloc[0]) is None else times
