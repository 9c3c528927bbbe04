"""Copies a user's function together with the values that it reads.

Numba takes globals and closure cells for constants, as they were when it first compiled the function or its helpers.
"""

import hashlib
import pickle
import sys
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Number
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import cloudpickle
from numba.extending import is_jitted

LIBRARIES = sys.stdlib_module_names | {"numba", "numpy"}  # Numba knows their members, and users do not change them
DEFAULT_OPTIONS = {"nopython": True, "nogil": True, "boundscheck": True}
MAX_REMEMBERED = 32  # snapshots, each with its copies of arrays


def snapshot(function: Any) -> Any:
    """The function for Numba, with its globals, cells and helpers as they are now. A pickle keeps them too."""
    copier = _Copier()
    copy = copier.function(function)
    if not is_jitted(copy):
        copy = _Interpreted(copy)
    return _first_seen(_Snapshot(tuple(copier.fingerprint), copy)).function


class _Interpreted:
    """A copy under NUMBA_DISABLE_JIT=1. Like a compiled one, it is pickled with its code and values, not by name."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(self._function)

    def __setstate__(self, state: bytes) -> None:
        self._function = pickle.loads(state)


@dataclass(frozen=True)
class _Snapshot:
    fingerprint: tuple[Hashable, ...]
    function: Any = field(compare=False)


@lru_cache(MAX_REMEMBERED)
def _first_seen(taken: _Snapshot) -> _Snapshot:
    """An equal one may be compiled already."""
    return taken


class _Copier:
    def __init__(self) -> None:
        self.fingerprint: list[Hashable] = []  # of all that it has met
        self._copies: dict[Hashable, Any] = {}  # since functions and modules may refer to themselves

    def function(self, original: Any) -> Any:
        plain = getattr(original, "py_func", original)
        self.fingerprint.append(id(original))
        if original in self._copies:
            return self._copies[original]
        self.fingerprint.append(plain.__code__)
        namespace = {"__name__": plain.__module__, "__builtins__": plain.__builtins__}
        cells = tuple(CellType() for _ in plain.__closure__ or ())
        names = _names_in(plain.__code__)
        copy = FunctionType(plain.__code__, namespace, plain.__name__, self._value(plain.__defaults__, names), cells)
        copy.__kwdefaults__ = plain.__kwdefaults__
        jitted = self._copies[original] = _jitted_like(original, copy)
        namespace |= self._members(plain.__globals__, names)
        for cell, own in zip(cells, plain.__closure__ or (), strict=True):
            cell.cell_contents = self._value(own.cell_contents, names)
        if not getattr(original, "_can_compile", True):
            for signature in original.nopython_signatures:  # they were declared, and so convert the arguments
                jitted.compile(signature)
            jitted.disable_compile()
        return jitted

    def _value(self, value: Any, names: tuple[str, ...]) -> Any:
        if _is_helper(value):
            return self.function(value)
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in LIBRARIES:
            return self._module(value, names)
        if isinstance(value, tuple):
            self.fingerprint.append((type(value), len(value)))
            return getattr(value, "_make", tuple)(self._value(each, names) for each in value)
        if isinstance(value, np.ndarray | np.generic | Number | str | bytes):
            self.fingerprint.append(hashlib.sha256(pickle.dumps(value)).digest())
            return value.copy("K") if isinstance(value, np.ndarray) else value
        self.fingerprint.append(id(value))
        return value

    def _module(self, original: ModuleType, names: tuple[str, ...]) -> ModuleType:
        self.fingerprint.append(id(original))
        if (original, names) not in self._copies:
            # Under its own name, it would be pickled as an import.
            copy = self._copies[original, names] = ModuleType(f"snapshot of {original.__name__}")
            vars(copy).update(self._members(vars(original), names))
        return self._copies[original, names]

    def _members(self, namespace: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
        present = tuple(name for name in names if name in namespace)
        self.fingerprint.append(present)
        return {name: self._value(namespace[name], names) for name in present}


def _is_helper(value: Any) -> bool:
    """Under NUMBA_DISABLE_JIT=1, `numba.njit` leaves a plain function."""
    if numba.config.DISABLE_JIT and isinstance(value, FunctionType):  # type: ignore[attr-defined]
        return str(value.__module__).partition(".")[0] not in LIBRARIES
    return is_jitted(value)


def _jitted_like(original: Any, function: FunctionType) -> Any:
    if is_jitted(original):
        return numba.jit(locals=original.locals, **original.targetoptions)(function)
    return numba.jit(**DEFAULT_OPTIONS)(function)  # type: ignore[call-overload]


def _names_in(code: CodeType) -> tuple[str, ...]:
    """The globals and attributes that it or its inner functions name."""
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each))
    return tuple(sorted({*code.co_names, *inner}))
