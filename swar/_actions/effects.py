"""Finds the action dimensions that have an effect, and the first lag at which each has it.

A command that passes a test joins the dynamics model, whose smaller residuals then show weaker ones. A dimension is
tested at ever earlier lags until none passes. Later lags are of no use: an effect that has reached hidden state
shows there again.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from swar._actions.delays import DROPPED
from swar._actions.innovations import Innovations, innovations_of
from swar._actions.problem import LaggedProblem, shifted
from swar._actions.repeats import Command
from swar._actions.score_tests import MOTION, OTHER, ScoreTests
from swar._actions.trajectories import NONE
from swar._selection.fast.committee import Fit, Run, fit_committee
from swar._selection.fast.folds import into_folds
from swar._selection.problem import Problem

# A dimension that follows the state shares in the errors of the policy's model. That lets it pass weakly, at any lag.
MIN_SURE_SCORE = 5.0

_BARELY_PASSING_SCORE = 1.001  # for a test that says only whether a dimension passes
_MIN_SHARE = 1e-6  # of an outcome that a command is known to move
_MAX_ROUNDS = 6  # of testing and refitting, and one more for each lag
_MIN_MOVED_Z_SCORE = 5.0  # to believe that a command in the model moves an outcome


@dataclass(frozen=True)
class Effects:
    fit: Fit  # on the state and the commands
    commands: list[Command]  # in rising order
    innovations: Innovations
    delays: Tensor  # for each dimension; DROPPED if it shows no effect
    scores: Tensor  # for each dimension: the test statistic at its delay, or else its best, over the threshold
    residual_scores: Tensor  # for each dimension that follows the state: its best score against the final model
    weakest_visible: Tensor  # for each dimension: the least share of some motion at which it would have passed
    shares: Tensor  # (dimensions, outcomes): the share of each outcome's variance that it explains


def find_effects(lagged: LaggedProblem, run: Run) -> Effects:
    search = _Search(lagged, run)
    for _ in range(_MAX_ROUNDS + lagged.horizon):
        if not search.advance():
            break
    return search.effects()


def has_effect(problem: Problem, n_state: int, column: int, run: Run) -> bool:
    """Whether one command shows an effect, given the state and all the others."""
    problem = into_folds(problem, run.generator)
    own_rows = torch.arange(problem.n_rows, device=problem.x.device)
    regressors = innovations_of(problem, n_state, own_rows[None], run).regressors[:, [column - n_state]]
    others = [other for other in range(problem.n_columns) if other != column]
    fit = fit_committee(problem, others, run, "Testing a gate")
    tests = ScoreTests(fit, torch.ones_like(problem.y[0], dtype=torch.bool), run.recipe)
    return bool(tests.at_once(regressors).max() > 1 or tests.wavy_or_paired(regressors, own_rows))


class _Search:
    def __init__(self, lagged: LaggedProblem, run: Run) -> None:
        self._lagged = lagged
        self._run = run
        self._innovations = innovations_of(lagged.problem, lagged.n_state, lagged.earlier, run)
        self._commands: list[Command] = []
        self._never = lagged.horizon + 1  # in place of a lag, where no effect is known
        actions = self._innovations.values
        self._scores = actions.new_zeros(self._never, actions.shape[1])  # for each lag and dimension
        # For each dimension and kind of outcome, the first lag that is known to move it.
        self._onsets = torch.full((actions.shape[1], 2), self._never, device=actions.device)
        self._refit("Modelling the dynamics")

    def advance(self) -> bool:
        """One round. Whether it found anything."""
        is_open = self._open_questions()
        if not is_open.any():
            return False
        self._run.report("Testing the dimensions", 0.0)
        tests = ScoreTests(self._fit, self._lagged.is_motion, self._run.recipe)
        plain_scores, scores = self._test(tests, is_open)
        is_unfound = self._onsets.amin(1) == self._never
        self._scores = torch.where(is_unfound, scores.amax(2), self._scores.maximum(scores.amax(2)))

        found = []
        for dimension in self._passes(scores).nonzero()[:, 0].tolist():
            # The strongest lag, since an earlier one may pass only because its commands resemble these.
            fair_scores = plain_scores if plain_scores[:, dimension].max() > 1 else scores
            command = Command(dimension, int(fair_scores[:, dimension].amax(1).argmax()))
            self._note_onset(command, scores[command.lag, dimension] > 1)
            found.append(command)
        if found:
            self._commands = sorted(self._commands + found)
            self._refit(f"Adding {len(found)} to the model")
            self._measure_effects(tests.threshold(len(self._onsets)))
        return bool(found)

    def effects(self) -> Effects:
        onsets = self._onsets
        # A reward's onset counts only for a dimension that moves nothing else.
        delays = torch.where(onsets[:, MOTION] < self._never, onsets[:, MOTION], onsets[:, OTHER])
        delays[delays == self._never] = DROPPED
        at_delays = self._scores.gather(0, delays.clamp(min=0)[None])[0]
        scores = torch.where(delays == DROPPED, self._scores.amax(0), at_delays)
        tests = ScoreTests(self._fit, self._lagged.is_motion, self._run.recipe)
        return Effects(
            self._fit,
            self._commands,
            self._innovations,
            delays,
            scores,
            self._residual_scores(tests),
            self._weakest_visible(tests),
            self._shares,
        )

    def _residual_scores(self, tests: ScoreTests) -> Tensor:
        follows_state = self._innovations.follows_state
        scores = tests.plain(self._innovations.regressors[:, follows_state], self._lagged.earlier)
        return torch.zeros_like(self._scores[0]).masked_scatter_(follows_state, scores.amax((0, 2)))

    def _weakest_visible(self, tests: ScoreTests) -> Tensor:
        """A test's statistic is about that share, times the rows' summed innovation, over the unexplained share."""
        unexplained = (self._fit.outputs - self._fit.problem.y).square().mean(0) * self._lagged.is_motion
        information = self._innovations.values.square().sum(0).clamp(min=1e-12)
        return tests.threshold(len(self._onsets)) * unexplained.max() / information

    def _open_questions(self) -> Tensor:
        """(lags, dimensions, kinds): where an effect would change a dimension's delay."""
        lags = torch.arange(self._never, device=self._onsets.device)[:, None, None]
        is_earlier = lags < self._onsets.minimum(self._onsets[:, [MOTION]])
        can_tell = (lags == 0) | ~self._innovations.is_too_smooth[:, None]
        is_open = is_earlier & can_tell & self._innovations.is_testable[:, None]
        # What a command in the model does to one outcome leaks into the errors on the others, and would pass.
        for dimension, lag in [*self._commands, *self._lagged.repeats.values()]:
            is_open[lag, dimension] = False
        return is_open

    def _test(self, tests: ScoreTests, is_open: Tensor) -> tuple[Tensor, Tensor]:
        """Scores for the open questions: by the one test that all lags get, and by any.

        The costly tests wait until the others find nothing.
        """
        regressors = self._innovations.regressors
        earlier = self._lagged.earlier
        plain_scores = tests.plain(regressors, earlier) * is_open
        scores = plain_scores.clone()

        at_once = is_open[0].any(1).nonzero()[:, 0]
        scores[:1, at_once] = scores[:1, at_once].maximum(tests.at_once(regressors[:, at_once]))
        late = is_open[1:].any(2).any(0).nonzero()[:, 0]
        if len(late) and not self._passes(scores * is_open).any():
            scores[1:, late] = scores[1:, late].maximum(tests.late(regressors[:, late], earlier[1:]))
        unseen = is_open[0, :, OTHER].nonzero()[:, 0]
        if len(unseen) and not self._passes(scores * is_open).any():
            passed = unseen[tests.wavy_or_paired(regressors[:, unseen], self._innovations.rows)]
            scores[0, passed, OTHER] = _BARELY_PASSING_SCORE  # the model will say how much they move, and what
        return plain_scores, scores * is_open

    def _passes(self, scores: Tensor) -> Tensor:
        """Whether each dimension does. Under a policy, weak evidence may keep one, but does not shorten its delay."""
        is_found = self._onsets[:, MOTION] < self._never
        return scores.amax((0, 2)) > torch.where(is_found & self._innovations.follows_state, MIN_SURE_SCORE, 1)

    def _refit(self, stage: str) -> None:
        problem = self._lagged.with_commands(self._commands)
        self._fit = fit_committee(problem, list(range(problem.n_columns)), self._run, stage)
        self._shares = problem.y.new_zeros(len(self._onsets), problem.y.shape[1])

    def _measure_effects(self, threshold: float) -> None:
        """Asks the model what each command moves. The tests cannot see an effect that the model has learned."""
        is_motion = self._lagged.is_motion
        for column, command in enumerate(self._commands, self._lagged.n_state):
            innovations = shifted(self._innovations.values[:, command.dimension], self._lagged.earlier[command.lag])
            shares, z_scores = self._permutation_test(command, column, innovations)
            moves = z_scores > _MIN_MOVED_Z_SCORE
            self._note_onset(command, torch.stack([moves[is_motion].any(), moves[~is_motion].any()]))
            if not moves.any():  # too weak for the model to show: name the likeliest outcome of the kind that passed
                is_of_kind = is_motion == (self._onsets[command.dimension, MOTION] <= command.lag)
                moves[torch.where(is_of_kind, z_scores, -torch.inf).argmax()] = True
            self._shares[command.dimension] += shares.clamp(min=_MIN_SHARE) * moves
            score = z_scores.max().clamp(min=0).square() / threshold
            self._scores[command.lag, command.dimension].clamp_(min=score)

        for column, command in self._lagged.repeats.items():
            _, z_scores = self._permutation_test(command, column, self._fit.problem.x[:, column])
            if (z_scores[is_motion] > _MIN_MOVED_Z_SCORE).any():
                self._onsets[command.dimension, MOTION].clamp_(max=command.lag)
                self._scores[command.lag, command.dimension] = z_scores[is_motion].max().square() / threshold

    def _note_onset(self, command: Command, moves_kind: Tensor) -> None:
        onsets = self._onsets[command.dimension]
        onsets[moves_kind] = onsets[moves_kind].clamp(max=command.lag)

    def _permutation_test(self, command: Command, column: int, innovations: Tensor) -> tuple[Tensor, Tensor]:
        """For each outcome, the share of its variance that a command explains, and that share's z-score.

        The command's column gets another row's innovation, and keeps the part that was predictable.
        """
        fit = self._fit
        rows = (self._lagged.earlier[command.lag] != NONE).nonzero()[:, 0]
        x = fit.problem.x.clone()
        x[rows, column] += innovations[rows].roll(1) - innovations[rows]  # the rows are shuffled already
        losses = (fit.held_out(x) - fit.problem.y).square() - (fit.outputs - fit.problem.y).square()
        z_scores = losses.sum(0) / (losses - losses.mean(0)).norm(dim=0).clamp(min=1e-12)
        # Two independent innovations differ by twice the variance of one.
        return losses.mean(0) / (2 * innovations.var().clamp(min=1e-12)), z_scores
