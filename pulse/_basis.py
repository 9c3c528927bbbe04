"""The plain conditions that features are built from: every value of every channel at every lag."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from pulse._conditions.atoms import Atoms
from pulse._conditions.vocabulary import Vocabulary
from pulse._data.alphabet import learn_alphabets, require_usable
from pulse._data.history import History, source_of
from pulse._data.source import Source, find_channel
from pulse._execution import workers_for
from pulse._features import Condition, Window, as_conjunction
from pulse._limits import MAX_BINS, MAX_HORIZON, check_count
from pulse._shards.encoded import EncodedLog, domain_of, prefers_intervals
from swar._io.names import as_names, match_column
from swar._kernels.intervals import FOREVER


class Basis:
    """The conditions that features are built from: every value of every channel at every lag.

    An `Objective` of your own makes one, and an `Expansion` chooses from it. Iterating gives each
    `Condition(channel, lag, value)`, and `len` counts them. No condition is built until it is asked for.

    Parameters
    ----------
    history
        The log that gives the channels and their values, and on which `evaluate` works.
    horizon
        The furthest lag, in steps, up to 4,096. Every channel is offered at lags 1 to `horizon`. Lags that reach past
        the longest episode are left out.
    given
        The channels that are known in the step itself, such as an action. They are offered at lag 0 too.
    bins
        The number of quantile bins of each numeric channel, from 2 to 256. A bin is a `pandas.Interval`.
    n_threads
        The number of threads. None means one for each available core.

    Attributes
    ----------
    horizon : int
        As given. In the basis that a model passes to an expansion, it is the model's, and may be a duration.

    Notes
    -----
    If there are several episodes, `Condition(episode column, lag, pulse.START)` says that the episode began `lag`
    steps ago. An attribute of an episode has the lag None.

    Examples
    --------
    >>> import pulse
    >>> history = pulse.History({"door": ["open", "shut", "shut", "open", "shut"]})
    >>> basis = pulse.Basis(history, horizon=2)
    >>> len(basis)
    4
    >>> list(basis.where(lags=2))
    [Condition(channel='door', lag=2, value='open'), Condition(channel='door', lag=2, value='shut')]
    >>> was_open = pulse.Condition("door", 1, "open")
    >>> basis.evaluate([[was_open]]).toarray().ravel()
    array([0., 1., 0., 0., 1.])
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
        self.horizon: Any = check_count("horizon", horizon, 0, MAX_HORIZON)
        source = source_of(history)
        workers = workers_for(source, n_threads)
        source.scan(workers)
        known_now = [source.schema.episode, *given_channels(source, given)]
        domain = domain_of(source, learn_alphabets(source, check_count("bins", bins, 2, MAX_BINS)), horizon)
        attributes = source.schema.attributes
        atoms = Atoms(domain, (), attributes, on_intervals=bool(attributes) or prefers_intervals(source))
        self._log = EncodedLog(source, Vocabulary(atoms), workers)
        self._ids = atoms.basis(known_now)

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[Condition]:
        vocabulary = self._log.vocabulary
        return map(vocabulary.domain.timescale.in_time, map(vocabulary.plain_condition, self._ids.tolist()))

    def where(self, lags: int | Iterable[int] | None = None, channels: str | Iterable[Hashable] | None = None) -> Self:
        """Select a part of the basis, without listing its conditions.

        Parameters
        ----------
        lags
            One lag, several, or a `Window`, which stands for all of its lags. None keeps all. A condition counts at its
            furthest lag, or at lag 1 if it has none, as with `Ever`.
        channels
            The name of one channel, or several. None keeps all.

        Returns
        -------
        Basis
            The conditions at these lags and on these channels.
        """
        atoms = self._log.vocabulary.atoms
        template, atom = atoms.locate(self._ids)
        lag = np.array([1 if each.lags.stop == FOREVER else each.lags[-1] for each in atoms.timings])[template]
        keep = np.ones(len(self), bool)
        if lags is not None:
            ticks = [atoms.domain.timescale.lag_in_ticks(each) for each in as_names(lags)]
            keep &= (ticks[0] <= lag) & (lag <= ticks[1]) if isinstance(lags, Window) else np.isin(lag, ticks)
        if channels is not None:
            chosen = [match_column(name, dict.fromkeys(atoms.channel_names)) for name in as_names(channels)]
            keep &= atoms.are_named(chosen)[atom]
        return self._over(self._log, self._ids[keep], self.horizon)

    def evaluate(self, conjunctions: Iterable[Iterable[Condition]]) -> sparse.csr_matrix:
        """Compute on which rows of the history each conjunction holds.

        Parameters
        ----------
        conjunctions
            Each is a tuple or list of `Condition`, which must all hold.

        Returns
        -------
        scipy.sparse.csr_matrix
            1 where a conjunction holds, with a column for each conjunction. It has a row for each row of the history,
            in the order given, or on a clock for each step.

        Raises
        ------
        ValueError
            If a condition has a channel or a value that the history lacks, or a lag past the horizon.
        """
        return self._log.evaluate([self._log.vocabulary.ids(as_conjunction(each)) for each in conjunctions])

    @classmethod
    def _over(cls, log: EncodedLog, ids: np.ndarray, horizon: Any) -> Self:
        basis = cls.__new__(cls)
        basis._log = log  # noqa: SLF001
        basis._ids = ids  # noqa: SLF001
        basis.horizon = horizon
        return basis


# The library's ways into a basis. They are no methods, since those would be public.


def basis_of(log: EncodedLog, ids: np.ndarray, horizon: Any) -> Basis:
    return Basis._over(log, ids, horizon)  # noqa: SLF001


def ids_in(conditions: object, vocabulary: Vocabulary) -> np.ndarray | None:
    """The sorted ids of a basis in this vocabulary, or None for anything else."""
    if isinstance(conditions, Basis) and conditions._log.vocabulary is vocabulary:  # noqa: SLF001
        return conditions._ids  # noqa: SLF001
    return None


def given_channels(source: Source, given: str | Sequence[Hashable]) -> list[Hashable]:
    channels = [find_channel(source, name) for name in as_names(given)]
    for name in channels:
        require_usable(source.columns[name], "given")
    return channels
