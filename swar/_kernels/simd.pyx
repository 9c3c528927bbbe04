"""Picks the instruction set: the widest that the processor has, unless SWAR_SIMD names another."""

import os


cdef extern from "simd_paths.h":
    int supported_paths(const SimdPath** paths)


cdef const SimdPath* paths[3]
cdef int n_paths = supported_paths(paths)
cdef const SimdPath* chosen = paths[n_paths - 1]


cdef const SimdPath* active() noexcept nogil:
    return chosen


def available():
    """The names of the paths that this processor runs, slowest first."""
    return [paths[i].name.decode() for i in range(n_paths)]


def current():
    return chosen.name.decode()


def use(name):
    """Switch every kernel to this path. The tests compare the paths so."""
    global chosen
    if name not in available():
        raise ValueError(f"There is no SIMD path {name!r} on this processor. Choose from {', '.join(available())}.")
    chosen = paths[<int>available().index(name)]


use(os.environ.get("SWAR_SIMD") or current())
