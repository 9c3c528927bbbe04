"""Finds the conditions that no ladder of the catalogue has: delays, sets of symbols, and rare symbols."""

from pulse._conditions.predicate import Clause
from pulse._conditions.vocabulary import Ids
from pulse._expansion import AllLags
from pulse._search.beam import BeamSearch
from pulse._search.costs import Costs
from pulse._search.frontier import Frontier
from pulse._search.problem import Problem
from pulse._search.redundancy import Redundancy
from pulse._search.refinement import Refinement
from pulse._search.search import Search
from pulse._search.significance import Significance

MAX_RULES = 24
N_PARENTS = 2


def significant_clauses(problem: Problem, rows_per_witness: float) -> list[Clause]:
    """Of the conjunctions that beat the base rate beyond doubt. Others could not be tested on the same rows again."""
    search = Search(Significance(problem))
    vocabulary = problem.vocabulary
    candidates = search.strategy.candidates
    costs = Costs(problem, strictness=rows_per_witness)
    scores = search.loss().scores(search.fit.x)
    basis = search.basis()
    frontier = Frontier.around(search.fit, lambda kept: AllLags().expand(kept, basis), search.translator)
    beam = BeamSearch(candidates, costs, [], *scores, Refinement(candidates, costs, *scores))
    redundancy = Redundancy(vocabulary)
    found: list[Ids] = []
    for estimate in beam.narrow_estimates(frontier, N_PARENTS):
        if estimate.gain > estimate.cost and not redundancy.covers(estimate) and len(found) < MAX_RULES:
            redundancy.add(estimate)
            found.append(estimate.key[0])
    return [vocabulary.predicate(each).clause(vocabulary.atoms.alphabets) for ids in found for each in ids]
