"""The type of a column of text, judged on all its rows. Where that would take a guess, the error names the remedy."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from decimal import Decimal
from itertools import filterfalse, islice

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Batches = Callable[[], Iterable[pa.Array]]  # a column that may be beyond memory, to be gone through more than once

NO_VALUE = r"n/?a|n\.a\.?|na[nt]|null|none|nil|missing|-+|[–—?.]|\\n|<na>|#n/a|#(?:div/0|value|num|ref|null)!|#name\?"
DURATION = r"-?\d+ days? \+?\d\d:\d\d:\d\d(?:\.\d+)?|P-?\d+DT\d+H\d+M[\d.]+S"  # as pandas writes one
MAX_CODES = 32  # up to this many distinct fractions may be versions or codes, such as 1.1 and 1.10
_GROUP_MARKS = {".": ", '’\u00a0\u202f", ",": ". '’\u00a0\u202f"}  # of thousands, by the decimal mark
_INTEGER = r"[-+−]?\d+"
_CODE = r"-?0\d+|\+\d{7,}|\d+e\d+|\d+(?:\.\d+){3}"  # 007, a phone number, a hexadecimal id, an IP address
_AMOUNT = r"\d[\d.,]*"
_WITH_SIGNS = rf"\([$€£¥]?{_AMOUNT}\)|-?[$€£¥]\s?-?{_AMOUNT}|-?{_AMOUNT}\s?[-%$€£¥]"  # as spreadsheets format them
_WITH_UNIT = rf"-?{_AMOUNT}\s[^\d\s]{{1,5}}"
_MAX_LABELS_WITH_UNIT = 20  # "5 mg", "10 mg" and "20 mg" serve well as text
# A column is numbers with mistakes, not text, if few of its rows are words, or few of its distinct values.
_MAX_STRAY_ROW_SHARE = 0.25
_MAX_STRAY_WORDS = 2
_MIN_DISTINCT_NUMBERS = 10
_MAX_LISTED_WORDS = 1_000  # a column with so few is judged on their list
_MAX_AMOUNT_CHARACTERS = 24  # a longer whole number, with its group marks, may not fit in 64 bits
# Cells are tidied once for each distinct word, if a sample of them has few.
_SAMPLED_CELLS = 1_000
_FEW_DISTINCT_CELLS = 700


def number_pattern(mark: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_GROUP_MARKS[mark]}]\d{{3}})+)"
    return rf"[-+−]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity)"


def decimal_marks(words: Collection[str], stated: str, are_between_commas: bool = False) -> str:
    """The decimal marks that a file's numbers may have, going by some of its words. The likelier comes first."""
    if stated == ",":
        return ","
    points, commas = ({*filter(re.compile(number_pattern(mark)).fullmatch, words)} for mark in ".,")
    proof_of_commas = [word for word in commas - points if "," in word]
    if are_between_commas and 0 < len(proof_of_commas) <= MAX_CODES:
        return "."  # "1,2" may well be a list
    if proof_of_commas:
        return ",."
    has_proof_of_points = any("." in word for word in points - commas)
    return "." if has_proof_of_points else ".,"


def type_of_words(name: str, batches: Batches, marks: str) -> tuple[pa.DataType, str]:
    """The column's type, and which of the `decimal_marks` it uses."""
    words = _Words(batches)
    if words.all_are(NO_VALUE):
        return pa.string() if words.sample else pa.null(), "."
    if words.all_are("true|false"):
        return pa.bool_(), "."
    if words.all_are(DURATION) or (len(words.sample) > MAX_CODES and words.all_are(r"-?\d+ days?")):
        return pa.duration("us"), "."
    if words.all_are(f"{_INTEGER}|{_CODE}"):
        return pa.string() if words.some(_CODE) else _integer_type(words), "."
    fitting = [mark for mark in marks if words.all_are(number_pattern(mark))]
    advice = f"or keep the column as text with --text {name!r} (text=)"
    if not fitting:
        _refuse_damaged_numbers(name, words, marks[0], advice)
        return pa.string(), "."
    mark = fitting[0]
    doubtful = "," if mark == "." else "."
    if len(fitting) > 1 and (examples := words.some(f".*[{doubtful}].*")):
        remedy = (
            "for decimals, save it without thousands separators"
            if mark == "."
            else "for thousands, use one decimal mark"
        )
        raise ValueError(
            f"Column {name!r} holds {examples[0]!r}, whose {doubtful!r} could mark decimals or thousands. "
            f"Give --decimal , (decimal=) {remedy}, {advice}."
        )
    if not words.some(rf".*[{mark}ei].*"):  # whole numbers in groups: 1,200 is an amount, but 123 456 an id
        too_long = f".{{{_MAX_AMOUNT_CHARACTERS + 1},}}"
        is_amount = mark == marks[0] and words.some(r".*\d[^\d ].*") and not words.some(too_long)
        return pa.int64() if is_amount else pa.string(), mark
    return pa.string() if _are_codes(words.sample, mark) else pa.float64(), mark


def read_words(words: pa.Array, kind: pa.DataType, mark: str) -> pa.Array:
    """Words as the type that `type_of_words` has found for their column."""
    if mark == "." or kind == pa.string():
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return words.cast(kind)
    words = pc.if_else(_matches(words, NO_VALUE), None, words)
    if pa.types.is_duration(kind):
        return pa.array(pd.to_timedelta(words.to_pandas()), kind, safe=False)
    for old, new in (dict.fromkeys(_GROUP_MARKS[mark], "") | {mark: ".", "−": "-"}).items():
        if old.encode() in bytes(words.buffers()[2] or b""):  # far quicker than replacing nothing
            words = pc.replace_substring(words, old, new)
    return pc.ascii_ltrim(words, "+").cast(kind)


def values_of(word: str) -> list[object]:
    """What a word may stand for in a column that is known to hold no text, the likeliest first. 007 is a code."""
    if re.fullmatch(NO_VALUE, word, re.IGNORECASE):
        return [None]
    if word.lower() in ("true", "false"):
        return [word.lower() == "true"]
    if re.fullmatch(DURATION, word):
        return [pd.Timedelta(word).total_seconds()]
    marks = [mark for mark in ".," if re.fullmatch(number_pattern(mark), word, re.IGNORECASE | re.ASCII)]
    if not marks or re.fullmatch(r"-?0\d+", word):
        return [word]
    if re.fullmatch(_INTEGER, word):
        return [int(word.replace("−", "-"))]
    return [read_words(pa.array([word]), pa.float64(), mark)[0].as_py() for mark in marks]


def by_word(function: Callable[[pa.Array], pa.Array], cells: pa.Array) -> pa.Array:
    """The function's result for each cell. Of cells that are dictionary-encoded, it sees each word once."""
    return function(cells.dictionary).take(cells.indices) if pa.types.is_dictionary(cells.type) else function(cells)


def tidied(cells: pa.Array) -> pa.Array:
    """Without outer spaces, with accents joined to their letters, and with no value in empty cells."""
    has_repeats = len(cells[:_SAMPLED_CELLS].unique()) < _FEW_DISTINCT_CELLS
    encoded = cells.dictionary_encode() if has_repeats else None
    words = _composed(pc.utf8_trim_whitespace(cells if encoded is None else encoded.dictionary))
    words = pc.if_else(pc.equal(words, ""), None, words)
    if encoded is None or words.equals(encoded.dictionary):
        return words if encoded is None else encoded
    return words.take(encoded.indices).dictionary_encode()


def _composed(words: pa.Array) -> pa.Array:
    """In Unicode's form NFC. Older versions of Arrow, if asked for it, take accents apart instead."""
    arrow_composes = pc.utf8_normalize("e\u0301", "NFC").as_py() == "\u00e9"
    if arrow_composes or pc.all(pc.string_is_ascii(words)).as_py():
        return pc.utf8_normalize(words, "NFC")
    return pa.array([word and unicodedata.normalize("NFC", word) for word in words.to_pylist()], words.type)


class _Words:
    """Answers questions on a column's words. It goes through all rows again only if the words are many."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        found: dict[str, None] = {}
        for words in self._each_batch():
            found |= dict.fromkeys(words.unique()[: _MAX_LISTED_WORDS + 1].to_pylist())
            if len(found) > _MAX_LISTED_WORDS:
                break
        self.sample = list(found)  # all of them, unless they are many

    def all_are(self, pattern: str) -> bool:
        """Whether each word matches, or means no value."""
        return not self.some(f"{pattern}|{NO_VALUE}", matching=False)

    def some(self, pattern: str, matching: bool = True, most: int = 1) -> list[str]:
        """Up to `most` distinct words that match, or that do not."""
        match = re.compile(pattern, re.IGNORECASE | re.ASCII).fullmatch
        found = dict.fromkeys(islice((filter if matching else filterfalse)(match, self.sample), most))
        if len(found) < most and len(self.sample) > _MAX_LISTED_WORDS:
            for words in self._each_batch():
                wanted = words.filter(pc.equal(_matches(words, pattern), matching))
                found |= dict.fromkeys(wanted.unique()[:most].to_pylist())
                if len(found) >= most:
                    break
        return list(found)[:most]

    def share_of_rows(self, pattern: str) -> float:
        counts = [
            (by_word(lambda words: _matches(words, pattern), cells).true_count, len(cells) - cells.null_count)
            for cells in self._batches()
        ]
        return sum(n_matching for n_matching, _ in counts) / sum(n_filled for _, n_filled in counts)

    def fit_in(self, kind: pa.DataType) -> bool:
        with contextlib.suppress(pa.ArrowInvalid):
            for words in self._each_batch():
                read_words(words, kind, ".")
            return True
        return False

    def _each_batch(self) -> Iterator[pa.Array]:
        for cells in self._batches():
            yield (cells.dictionary if pa.types.is_dictionary(cells.type) else cells).drop_null()


def _matches(words: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(words, f"^(?:{pattern})$", ignore_case=True)


def _integer_type(words: _Words) -> pa.DataType:
    """Past 64 bits, whole numbers are ids."""
    if not words.some(r".?\d{19,}"):
        return pa.int64()
    return next((kind for kind in (pa.int64(), pa.uint64()) if words.fit_in(kind)), pa.string())


def _are_codes(words: list[str], mark: str) -> bool:
    """Whether a few fractions would lose something as numbers: a leading zero, or what tells 1.1 from 1.10."""
    if len(words) > MAX_CODES:
        return False
    fractions = [word.replace(",", ".") for word in words if re.fullmatch(rf"\d+[{mark}]\d+", word)]
    are_merged = len({Decimal(word) for word in fractions}) < len(fractions)
    return are_merged or any(re.match(r"0\d", word) for word in words)


def _refuse_damaged_numbers(name: str, words: _Words, mark: str, advice: str) -> None:
    """Text that is numbers but for their marks, signs or units, or but for a few words."""
    readable = f"{number_pattern(mark)}|{NO_VALUE}"
    number = f"{number_pattern('.')}|{number_pattern(',')}"  # with either mark
    strays = words.some(readable, matching=False, most=_MAX_LABELS_WITH_UNIT + 1)
    holds = f"Column {name!r} holds {strays[0]!r}."
    if words.all_are(number):
        raise ValueError(
            f"{holds} Write all numbers with one decimal mark, name it with --decimal (decimal=), {advice}."
        )
    are_measurements = len(strays) > _MAX_LABELS_WITH_UNIT and words.all_are(f"{readable}|{_WITH_UNIT}")
    if are_measurements or words.all_are(f"{readable}|{_WITH_SIGNS}"):
        raise ValueError(f"{holds} Save it as plain numbers, such as -12.5, {advice}.")
    numbers = words.some(number, most=_MIN_DISTINCT_NUMBERS)
    if not numbers or words.some(_CODE):
        return
    strays = words.some(f"{number}|{NO_VALUE}", matching=False, most=_MAX_STRAY_WORDS + 1)
    has_few_words = len(strays) <= _MAX_STRAY_WORDS and len(numbers) == _MIN_DISTINCT_NUMBERS
    if has_few_words or words.share_of_rows(number) >= 1 - _MAX_STRAY_ROW_SHARE:
        raise ValueError(
            f"Column {name!r} holds numbers, but also {strays[0]!r}. Correct it, "
            f"mark it as no value with --missing {strays[0]!r} (missing=), {advice}."
        )
