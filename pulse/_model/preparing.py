"""From a history and settings to a basis, and from a problem to its search."""

from collections.abc import Hashable, Mapping, Sequence

from pulse._basis import Basis, given_channels
from pulse._data.alphabet import Alphabet, learn_alphabets
from pulse._data.history import History
from pulse._data.scalars import ScalarSource
from pulse._data.workers import Workers
from pulse._search.certificate import CertifiedLasso
from pulse._search.lasso import Lasso
from pulse._search.problem import Problem
from pulse._search.search import Search
from pulse._search.settings import Settings
from pulse._search.significance import Significance
from swar._io.names import as_names

THRESHOLD_BINS = 32  # at least; cuts are then refined


def basis_for(
    history: History,
    targets: Sequence[Hashable],
    settings: Settings,
    workers: Workers,
    alphabets: Mapping[Hashable, Alphabet] | None = None,
) -> Basis:
    given = given_channels(history, settings.given)
    for name in set(given).intersection(targets):
        raise ValueError(f"{name!r} is the target, so it cannot also be given.")
    if alphabets is None:
        bins = max(settings.bins, THRESHOLD_BINS * settings.thresholds)
        alphabets = learn_alphabets(history, bins, workers, settings.thresholds)
    scalars = [ScalarSource.learn(wanted, history, settings.horizon) for wanted in as_names(settings.scalars)]
    if len({source.name for source in scalars}) < len(scalars):
        raise ValueError(f"Two scalars have one name: {[source.name for source in scalars]}.")
    return Basis._of_past(history, alphabets, settings.horizon, workers, scalars)._given([history.episode, *given])


def search_for(problem: Problem) -> Search:
    l1, budget = problem.settings.l1, problem.settings.certify
    if l1 == "cv":
        raise ValueError("l1='cv' runs many discoveries: use pulse.CRF for it.")
    if l1 == "significant":
        return Significance(problem)
    penalty = float(l1) * problem.n_rows / problem.unit
    return Lasso(problem, penalty) if budget is None else CertifiedLasso(problem, penalty, budget)
