"""Refuses a saved file whose content does not fit together. Kernels trust their callers, so loading must not."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from swar._io.atomic import PathLike

COUNT = range(2**63)  # a form, for `has_form`
INTEGERS = (np.int32, np.int64)
_MAX_QUOTED_CHARACTERS = 200


class UnknownContentError(ValueError):
    """Something that a later release may have added to the same format."""


class _CallersError(Exception):
    """Carries its cause past `restoring`."""


@contextmanager
def restoring(path: PathLike) -> Iterator[None]:
    """Whatever fails in here is the file's fault, and becomes one line that says so."""
    try:
        yield
    except _CallersError as carrier:
        raise carrier.args[0] from carrier.args[0].__cause__
    except UnknownContentError as error:
        raise ValueError(f"{path} is damaged, or is from a later release. {one_line(error)}") from error
    except MemoryError as error:
        raise ValueError(f"{path} is damaged, or too large for this machine. {one_line(error)}".strip()) from error
    except Exception as error:
        raise ValueError(f"{path} is damaged: {one_line(_reason(error)).rstrip('.')}.") from error


@contextmanager
def blaming_the_caller() -> Iterator[None]:
    """Within `restoring`, for the use of an argument. Its errors stay as they are."""
    try:
        yield
    except Exception as error:
        raise _CallersError(error) from error


def require(is_met: object, otherwise: str) -> None:
    if not is_met:
        raise ValueError(otherwise)


def require_fields(stored: Mapping[str, Any], /, **forms: Any) -> None:
    """Each has its form, as `has_form` describes them. A field that is absent counts as None."""
    for name, form in forms.items():
        if not has_form(stored.get(name), form):
            raise ValueError(f"{name!r} cannot be {stored[name]!r:.60}" if name in stored else f"it lacks {name!r}")


def has_form(value: Any, form: Any) -> bool:
    """Whether a value from JSON is what `form` stands for.

    `float` is a finite number, and `Real` any number. Another type is just that type, and a range is an int in it.
    `[form]` is a list of such, and a tuple is a list with one item of each form. A function decides by itself.
    """
    if form is float:
        return has_form(value, Real) and math.isfinite(value)
    if form is Real:
        return type(value) is float or (type(value) is int and value.bit_length() < 64)
    if isinstance(form, type):
        return type(value) is form
    if isinstance(form, range):
        return type(value) is int and value in form
    if isinstance(form, list):
        return type(value) is list and all(has_form(item, form[0]) for item in value)
    if isinstance(form, tuple):
        return type(value) is list and len(value) == len(form) and all(map(has_form, value, form))
    return bool(form(value))


def optional(form: Any) -> Callable[[Any], bool]:
    return lambda value: value is None or has_form(value, form)


def require_names(arrays: Collection[str], expected: Collection[str]) -> None:
    if mismatched := {*arrays} ^ {*expected}:
        name = min(mismatched)
        raise ValueError(f"it lacks the array {name!r}" if name in expected else f"the array {name!r} has no place")


def require_array(arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...], *dtypes: Any) -> None:
    array = arrays[name]
    require(array.shape == shape, f"the array {name!r} has shape {array.shape}, not {shape}")
    require(array.dtype in dtypes, f"the array {name!r} cannot be of {array.dtype}")


def require_finite(arrays: Mapping[str, np.ndarray], *names: str) -> None:
    for name in names:
        require(np.isfinite(arrays[name]).all(), f"the array {name!r} holds NaN or infinity")


def one_line(quoted: object) -> str:
    """Text from a file, cut short, and without the control characters that would act on a terminal."""
    text = str(quoted)
    shown = "".join(each if each.isprintable() else " " for each in text[:_MAX_QUOTED_CHARACTERS])
    return shown if len(shown) == len(text) else f"{shown}…"


def _reason(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if isinstance(error, RecursionError):
        return "its content is nested too deeply"
    return str(error) if isinstance(error, ValueError) else "its parts do not fit together"
