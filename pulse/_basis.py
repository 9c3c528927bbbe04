"""The basis features: every value of every channel at every lag."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from scipy import sparse

from pulse._data.alphabet import STARTS, Alphabet, learn_alphabets, require_usable
from pulse._data.encoded import EncodedHistory
from pulse._data.history import History, require_history
from pulse._data.scalars import ScalarSource
from pulse._data.vocabulary import Vocabulary
from pulse._data.workers import Workers
from pulse._features import Condition, Window, as_conjunction
from pulse._limits import MAX_BINS, MAX_HORIZON, check_count
from swar._io.names import as_names, match_column


class Basis:
    """The conditions that features are built from: a lazy collection that can also evaluate them on its history.

    Every channel is offered at lags 1 to `horizon`, and the `given` ones at lag 0 too. If there are several episodes,
    `Condition(episode column, lag, pulse.START)` says that the episode began `lag` steps ago.
    """

    def __init__(
        self,
        history: History,
        horizon: int,
        given: str | Sequence[Hashable] = (),
        *,
        bins: int = 5,
        n_threads: int | None = None,
    ) -> None:
        horizon, known_now = check_count("horizon", horizon, 0, MAX_HORIZON), given_channels(history, given)
        workers = history._workers(n_threads)
        alphabets = learn_alphabets(history, check_count("bins", bins, 2, MAX_BINS), workers)
        self._encode(history, alphabets, horizon, workers, ())
        self._know_now([history.episode, *known_now])

    @classmethod
    def _of_past(
        cls,
        history: History,
        alphabets: Mapping[Hashable, Alphabet],
        horizon: int,
        workers: Workers,
        scalars: Sequence[ScalarSource] = (),
    ) -> Self:
        """With these symbols and bins, and no channel at lag 0."""
        basis = cls.__new__(cls)
        basis._encode(history, alphabets, horizon, workers, scalars)
        return basis._given([])

    def _given(self, channels: Sequence[Hashable]) -> Self:
        other = copy.copy(self)
        other._know_now(channels)
        return other

    def _encode(
        self,
        history: History,
        alphabets: Mapping[Hashable, Alphabet],
        horizon: int,
        workers: Workers,
        scalars: Sequence[ScalarSource],
    ) -> None:
        self.horizon = horizon
        if history.n_episodes > 1:
            alphabets = {**alphabets, history.episode: STARTS}
        # No lag reaches past the longest episode, so further ones would only cost time and significance.
        self._vocabulary = Vocabulary(alphabets, min(horizon, history._longest_episode - 1), scalars)
        self._encoded = EncodedHistory(history, self._vocabulary, workers)

    def _know_now(self, channels: Sequence[Hashable]) -> None:
        vocabulary = self._vocabulary
        offered = np.ones((vocabulary.horizon + 1, vocabulary.n_atoms), bool)
        offered[0] = np.array([name in channels for name in vocabulary.channels], bool)[vocabulary.channel_of_atom]
        for atom, source in enumerate(vocabulary.scalars, start=vocabulary.first_scalar):
            if source.window:  # a function does its own looking back
                offered[0, atom], offered[1:, atom] = True, False
        self._slots = np.flatnonzero(offered).astype(np.int32)

    def __len__(self) -> int:
        return len(self._slots)

    def __iter__(self) -> Iterator[Condition]:
        return iter(self._vocabulary.conditions(self._slots.tolist()))

    def where(self, lags: int | Iterable[int] | None = None, channels: str | Iterable[Hashable] | None = None) -> Self:
        """The part of the basis at these lags and on these channels. A `Window` stands for all of its lags."""
        lags = range(lags.nearest, lags.furthest + 1) if isinstance(lags, Window) else lags
        vocabulary = self._vocabulary
        lag, atom = np.divmod(self._slots, max(vocabulary.n_atoms, 1))
        keep = np.ones(len(self), bool) if lags is None else np.isin(lag, as_names(lags))
        if channels is not None:
            chosen = [match_column(name, dict.fromkeys(vocabulary.channels)) for name in as_names(channels)]
            keep &= np.array([name in chosen for name in vocabulary.channels], bool)[vocabulary.channel_of_atom[atom]]
        return self._part(keep)

    def _part(self, keep: np.ndarray) -> Self:
        part = copy.copy(self)
        part._slots = self._slots[keep]
        return part

    def evaluate(self, conjunctions: Iterable[Iterable[Condition]]) -> sparse.csr_matrix:
        """1 where a conjunction holds: a row per history row, in the order given, and a column per conjunction."""
        return self._encoded.evaluate([self._vocabulary.slots(as_conjunction(each)) for each in conjunctions])


def given_channels(history: History, given: str | Sequence[Hashable]) -> list[Hashable]:
    require_history(history)
    channels = [history._channel(name) for name in as_names(given)]
    for name in channels:
        require_usable(history._columns[name], "given")
    return channels
