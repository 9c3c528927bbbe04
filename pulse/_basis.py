"""The basis features: every value of every channel at every lag."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from scipy import sparse

from pulse._data.alphabet import Alphabet, learn_alphabets, require_usable
from pulse._data.encoded import STARTS, EncodedHistory
from pulse._data.history import History, require_history
from pulse._data.workers import Workers
from pulse._features import Condition
from pulse._io.names import as_names, match_column
from pulse._limits import MAX_BINS, MAX_HORIZON, check_count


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
        horizon = check_count("horizon", horizon, 0, MAX_HORIZON)
        require_history(history)
        for name in as_names(given):
            require_usable(history._columns[history._channel(name)], "given")
        alphabets = learn_alphabets(history, check_count("bins", bins, 2, MAX_BINS))
        self._encode(history, alphabets, horizon, n_threads)
        self._know_now([history.episode, *(match_column(name, alphabets) for name in as_names(given))])

    @classmethod
    def _of_past(
        cls, history: History, alphabets: Mapping[Hashable, Alphabet], horizon: int, n_threads: int | None
    ) -> Self:
        """With these symbols and bins, and nothing at lag 0."""
        basis = cls.__new__(cls)
        basis._encode(history, alphabets, horizon, n_threads)
        return basis._given([])

    def _given(self, channels: Sequence[Hashable]) -> Self:
        other = copy.copy(self)
        other._know_now(channels)
        return other

    def _encode(
        self, history: History, alphabets: Mapping[Hashable, Alphabet], horizon: int, n_threads: int | None
    ) -> None:
        self.horizon, self._timeline = horizon, history._timeline
        if history.n_episodes > 1:
            alphabets = {**alphabets, history.episode: STARTS}
        # No lag reaches past the longest episode, so further ones would only cost time and significance.
        reach = min(self.horizon, int(self._timeline.episode_lengths.max()) - 1)
        self._encoded = EncodedHistory(history, alphabets, reach, Workers(n_threads))

    def _know_now(self, channels: Sequence[Hashable]) -> None:
        encoded = self._encoded
        at_lag_0 = np.flatnonzero([channel in channels for channel, _ in encoded.atoms])
        self._slots = np.r_[at_lag_0, encoded.n_atoms : encoded.n_atoms * (encoded.horizon + 1)].astype(np.int32)

    def __len__(self) -> int:
        return len(self._slots)

    def __iter__(self) -> Iterator[Condition]:
        return iter(self._encoded.conditions(self._slots.tolist()))

    def where(self, lags: Iterable[int] | None = None, channels: str | Iterable[Hashable] | None = None) -> Self:
        """The part of the basis at these lags and on these channels."""
        names = list(self._encoded.alphabets)
        lag, atom = np.divmod(self._slots, max(self._encoded.n_atoms, 1))
        keep = np.ones(len(self), bool) if lags is None else np.isin(lag, list(lags))
        if channels is not None:
            chosen = [names.index(match_column(name, names)) for name in as_names(channels)]
            keep &= np.isin(self._encoded.channel_of_atom[atom], chosen)
        part = copy.copy(self)
        part._slots = self._slots[keep]
        return part

    def evaluate(self, conjunctions: Iterable[Iterable[Condition]]) -> sparse.csr_matrix:
        """1 where a conjunction holds: a row per history row, in the order given, and a column per conjunction."""
        activations = self._encoded.evaluate([self._encoded.slots(conditions) for conditions in conjunctions])
        return activations[self._timeline.given_order()]
