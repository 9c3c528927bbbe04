"""Finds the conditions that no ladder of the catalogue has: delays, sets of symbols, and rare symbols."""

from pulse._conditions.grid import overlap
from pulse._conditions.predicate import Clause
from pulse._expansion import AllLags
from pulse._search.beam import BeamSearch
from pulse._search.costs import Costs
from pulse._search.frontier import Frontier
from pulse._search.problem import Problem
from pulse._search.refinement import Refinement
from pulse._search.search import Search
from pulse._search.significance import Significance

MAX_CLAUSES = 64  # each adds a ladder
N_PARENTS = 2  # the width of the beam, which has one level


def significant_clauses(problem: Problem, rows_per_witness: float) -> list[Clause]:
    """The clauses of the conjunctions that beat the base rate beyond doubt.

    A less certain one, once chosen here, could not be tested fairly on the same rows again.
    """
    search = Search(Significance(problem))
    vocabulary = problem.vocabulary
    candidates = search.strategy.candidates
    costs = Costs(problem, strictness=rows_per_witness)
    scores = search.loss().scores(search.fit.x)
    basis = search.basis()
    frontier = Frontier.around(search.fit, lambda kept: AllLags().expand(kept, basis), search.translator)
    beam = BeamSearch(candidates, costs, [], *scores, Refinement(candidates, costs, *scores))
    found: list[Clause] = []
    for estimate in beam.narrow_estimates(frontier, N_PARENTS):
        if estimate.gain > estimate.cost:
            clauses = (vocabulary.predicate(each).clause(vocabulary.atoms.alphabets) for each in estimate.key[0])
            found += [clause for clause in clauses if not any(_are_variants(clause, other) for other in found)]
    return found[:MAX_CLAUSES]


def _are_variants(one: Clause, other: Clause) -> bool:
    """A strong condition has hundreds of significant variants, which would crowd out the others."""
    share_a_value = one.channel == other.channel and not set(one.positions).isdisjoint(other.positions)
    return share_a_value and overlap(one.lags, other.lags)
