"""Each heuristic of the search earns its place: a test here, or one that docs/method-pulse.md names, fails without it.

Work is counted, not timed.
"""

import math
from dataclasses import dataclass, field

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._crf.likelihood import Likelihood
from pulse._search.beam import MAX_BEAM_WIDTH
from pulse._search.candidates import Candidates
from pulse._search.significance import Significance
from pulse.datasets import planted_log
from tests.pulse.logs import chance_target, found, shifted


@dataclass
class Outcome:
    model: object
    parents: list = field(default_factory=list)  # one entry for each pass over a parent's rows
    n_scored: int = 0
    n_loss_evaluations: int = 0

    @property
    def n_rounds(self):
        return len(self.model.rounds_)

    @property
    def n_tried(self):
        return sum(result.n_candidates for result in self.model.rounds_)

    @property
    def objective(self):
        return self.model.rounds_[-1].objective


def fit(log, horizon, changes=None, kind=pulse.CRF, **settings):
    """`changes` sets names within `pulse._search` for this fit."""
    outcome = Outcome(kind("y", horizon, **settings))
    tables = Candidates.tables
    evaluate = Likelihood.__call__

    def counted_tables(self, offers, vectors):
        outcome.parents += offers
        outcome.n_scored += sum(map(len, offers.values()))
        return tables(self, offers, vectors)

    def counted_evaluate(self, *arguments):
        outcome.n_loss_evaluations += 1
        return evaluate(self, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Candidates, "tables", counted_tables)
        patch.setattr(Likelihood, "__call__", counted_evaluate)
        for name, value in (changes or {}).items():
            patch.setattr(f"pulse._search.{name}", value)
        outcome.model.fit(log)
    return outcome


def markov_chain(steps=6_000, n_symbols=24):
    rng = np.random.default_rng(0)
    transitions = rng.dirichlet(np.full(n_symbols, 0.1), n_symbols)
    symbols = [0]
    for _ in range(steps):
        symbols.append(rng.choice(n_symbols, p=transitions[symbols[-1]]))
    return {"y": symbols}


def weak_effects(lags, steps=12_000):
    """Every symbol at each of these lags moves the odds a little."""
    rng = np.random.default_rng(0)
    x = rng.integers(12, size=steps)
    logits = sum(rng.normal(0, 0.4, 12)[shifted(x, lag, 0)] for lag in lags)
    return pd.DataFrame({"x": x, "y": rng.logistic(size=steps) < logits})


def penalties_tried(capsys):
    """By the last verbose fit with l1="cv"."""
    return capsys.readouterr().err.count("held-out loss") - 1


@pytest.fixture(scope="module")
def strong_rules():
    return fit(planted_log(100_000).columns(), 16)


@pytest.fixture(scope="module")
def outliers():
    """Noise with heavy tails: thousands of conjunctions single out an outlier, look promising, and fail."""
    rng = np.random.default_rng(0)
    columns = {f"c{number}": rng.integers(5, size=5_000) for number in range(6)}
    return fit(columns | {"y": rng.standard_cauchy(5_000)}, 8, kind=pulse.Regressor)


@pytest.mark.no_cover
class TestTheBeam:
    @pytest.mark.parametrize("change", [{"beam.BEAM_DEPTH": 1}, {"beam.BEAM_BUDGET": 0}], ids=["depth", "width"])
    def test_a_small_log_needs_a_deep_and_wide_beam(self, change):
        log = planted_log(30_000, seed=1)
        n_found = len(found(fit(log.columns(), 16).model) & log.rules)
        assert n_found > len(found(fit(log.columns(), 16, change).model) & log.rules)

    def test_a_large_log_gets_a_narrower_one(self, strong_rules):
        widest = fit(planted_log(100_000).columns(), 16, {"beam.BEAM_BUDGET": math.inf})
        assert found(strong_rules.model) == found(widest.model)
        assert len(strong_rules.parents) < len(widest.parents) / 2

    def test_the_second_level_is_half_as_wide(self, outliers):
        n_parents_by_size = np.bincount([len(parent) for parent in outliers.parents])
        assert n_parents_by_size[2] <= MAX_BEAM_WIDTH / 2 * outliers.parents.count(())

    def test_strong_rules_do_not_crowd_each_other_out_of_a_narrow_beam(self):
        log = planted_log(200_000, rules=30)
        narrow = fit(log.columns(), 16, {"beam.BEAM_BUDGET": 0})
        assert found(narrow.model) == log.rules
        assert narrow.n_tried < 1.5 * len(log.rules)

    def test_redundant_conditions_are_no_parents(self, strong_rules):
        unfiltered = {"beam.BeamSearch._affordable": lambda self, estimates: estimates}
        without = fit(planted_log(100_000).columns(), 16, unfiltered)
        assert [*map(len, strong_rules.parents)].count(1) < [*map(len, without.parents)].count(1)

    def test_a_conjunction_that_only_adds_up_its_parts_is_no_parent(self, strong_rules):
        without = fit(planted_log(100_000).columns(), 16, {"beam.BeamSearch._gains_of_parts": lambda *_: 0})
        assert len(strong_rules.parents) < len(without.parents) / 2

    def test_the_shortlist_bounds_the_hopeless_tries(self, outliers):
        assert outliers.n_tried < 2_500

    def test_a_conjunction_gets_several_outcomes_in_a_round(self):
        with_them = fit(markov_chain(), 2)
        without = fit(markov_chain(), 2, {"beam.MAX_FURTHER_OUTCOMES": 0})
        assert with_them.n_rounds < without.n_rounds
        assert with_them.objective < without.objective - 0.01

    def test_a_round_that_is_undone_needs_no_new_pass(self, outliers):
        assert outliers.parents.count(()) < outliers.n_rounds / 4

    def test_with_many_classes_pairs_that_never_occur_are_not_scored(self):
        chain = fit(markov_chain(), 2)
        assert chain.n_scored < 0.6 * len(chain.parents) * 2 * 24


class TestAdmission:
    def test_redundant_candidates_wait_so_only_true_rules_are_ever_fitted(self, strong_rules):
        assert strong_rules.n_tried == len(strong_rules.model.features_) == 12

    def test_they_stop_waiting_once_a_round_has_failed(self, outliers):
        assert outliers.model.features_ == []
        assert outliers.n_rounds < outliers.n_tried / 30

    def test_a_round_admits_no_more_than_its_quota(self, outliers):
        assert max(result.n_candidates for result in outliers.model.rounds_) == 64

    def test_a_candidate_estimated_below_its_cost_may_still_pay(self):
        assert fit(markov_chain(), 2).objective < fit(markov_chain(), 2, {"redundancy.MIN_GAIN_SHARE": 1}).objective

    def test_moving_targets_do_not_swing_for_long(self, monkeypatch):
        rounds = []
        optimize = Significance.optimize

        def counted_optimize(self, start):
            rounds.append(start)
            assert len(rounds) < 60
            return optimize(self, start)

        monkeypatch.setattr(Significance, "optimize", counted_optimize)
        pulse.LinearQAgent(2).fit(pulse.collect(gym.make("pulse/CheeseMaze-v0"), 2_000, seed=202))
        assert rounds


class TestLocalMoves:
    @pytest.mark.parametrize(
        "change", [{"moves.MIN_SHARE_PASSED": 2}, {"moves._flips": lambda *_: ()}], ids=["omissions", "flips"]
    )
    def test_flags_come_back_as_no_more_rules_than_were_planted(self, change):
        columns = planted_log(40_000, channels=6, symbols=2, horizon=4, rules=9, seed=1).columns()
        # Before the review, which agents do without.
        with_it, without = (fit(columns, 4, each).model.rounds_[-1].n_features for each in (None, change))
        assert with_it == 9 < without

    def test_only_conditions_that_rule_out_little_are_omitted(self, strong_rules):
        all_omitted = fit(planted_log(100_000).columns(), 16, {"moves.MIN_SHARE_PASSED": 0})
        assert found(strong_rules.model) == found(all_omitted.model)
        assert strong_rules.n_tried < all_omitted.n_tried / 2


@pytest.mark.no_cover
class TestTheLasso:
    def test_early_rounds_are_solved_roughly(self):
        rough = fit(markov_chain(), 2, l1=5e-4)
        exact = fit(markov_chain(), 2, {"lasso.ROUGH_TOLERANCE": 1e-6}, l1=5e-4)
        assert rough.objective == pytest.approx(exact.objective, abs=1e-3)
        assert rough.n_loss_evaluations < 0.7 * exact.n_loss_evaluations

    def test_a_round_at_most_doubles_the_features(self):
        first, second, third, *_ = fit(markov_chain(), 6, l1=1e-3, max_order=1).model.rounds_
        assert first.n_candidates == second.n_candidates == 64
        assert third.n_candidates <= second.n_features

    def test_a_path_skips_the_rounds_for_its_last_few_violators(self):
        skipping = fit(markov_chain(), 2, l1="cv")
        without = fit(markov_chain(), 2, {"lasso.MAX_VIOLATOR_SHARE": 0}, l1="cv")
        assert skipping.parents.count(()) < without.parents.count(())

    def test_an_agents_finer_fit_prefers_the_significant_rules(self, monkeypatch):
        histories = [pulse.collect(gym.make("pulse/DelayedMaze4x4-v0"), 10_000, seed) for seed in range(3)]

        def median_n_features():
            return np.median([len(pulse.CRFAgent(3).fit(history).features_) for history in histories])

        n_features = median_n_features()
        monkeypatch.setattr("pulse._search.penalties.UNFAVOURED_FACTOR", 1)
        assert n_features < 0.75 * median_n_features()


@pytest.mark.no_cover
class TestCrossValidation:
    @pytest.mark.parametrize(
        "change",
        [{"penalties.RANK_EXPONENT": 0}, {"validation._lag_ranks": lambda pilots: np.r_[1, 1:31]}],
        ids=["equal penalties", "nearer lags first"],
    )
    def test_the_lags_that_significant_rules_use_pay_less(self, change):
        frame = weak_effects([28, 29, 30])
        ranked = fit(frame[:4_000], 30, l1="cv").model
        other = fit(frame[:4_000], 30, change, l1="cv").model
        assert ranked.log_loss(frame[4_000:]) < other.log_loss(frame[4_000:]) - 0.002

    def test_the_path_ends_once_it_has_turned(self, capsys):
        fit(markov_chain(), 2, l1="cv", verbose=True)
        n_penalties = penalties_tried(capsys)
        fit(markov_chain(), 2, {"validation.MAX_EXCESS_LOSS": math.inf}, l1="cv", verbose=True)
        assert n_penalties < penalties_tried(capsys)

    def test_the_path_ends_once_it_trails_with_far_more_features(self, capsys):
        columns = planted_log(30_000, channels=8, horizon=8).columns()
        fit(columns, 8, l1="cv", verbose=True)
        n_penalties = penalties_tried(capsys)
        fit(columns, 8, {"validation.MAX_TRAILING_SIZE": math.inf}, l1="cv", verbose=True)
        assert n_penalties < penalties_tried(capsys)

    def test_the_path_ends_once_it_cannot_catch_up_in_time(self, capsys):
        columns = planted_log(30_000, channels=8, horizon=8).columns()
        foreseeing = fit(columns, 8, l1="cv", verbose=True)
        n_penalties = penalties_tried(capsys)
        patient = fit(columns, 8, {"validation.PACE_STEPS": 100}, l1="cv", verbose=True)
        assert n_penalties < penalties_tried(capsys)
        assert foreseeing.model.features_ == patient.model.features_

    def test_a_long_log_needs_only_one_fold(self):
        frame = weak_effects([1, 2])
        one_fold = fit(frame, 2, l1="cv")
        all_folds = fit(frame, 2, {"validation.MIN_HELD_OUT_ROWS": 10**9}, l1="cv")
        assert one_fold.objective == pytest.approx(all_folds.objective, abs=0.005)
        assert len(one_fold.parents) < len(all_folds.parents) / 2


class TestScalars:
    @staticmethod
    def fit(log, changes=None):
        return fit(log, 3, changes, pulse.Regressor, scalars=[name for name in log if name.startswith("u")])

    @pytest.fixture
    def market(self):
        """All series share one factor, and calm and wild spells."""
        rng = np.random.default_rng(0)
        volatility = np.repeat(rng.lognormal(0, 0.6, 150), 20)
        *series, noise = (rng.normal(size=(9, 3_000)) + 1.5 * rng.normal(size=3_000)) * volatility
        return {f"u{number}": each for number, each in enumerate(series)} | {"y": 0.5 * np.roll(series[0], 1) + noise}

    def test_products_that_single_out_an_outlier_are_not_tried(self, market):
        robust = self.fit(market)
        plain = self.fit(market, {"scalar_sums._excess_variances": lambda gradient, *_: np.ones_like(gradient)})
        assert found(robust.model) == {frozenset({("u0", 1, pulse.Scalar())})}
        assert robust.n_tried < 0.7 * plain.n_tried

    def test_few_parents_are_on_columns_that_are_scalars(self, market):
        narrow = self.fit(market)
        wide = self.fit(market, {"beam.SCALAR_BUDGET": 1e12})
        assert found(narrow.model) == found(wide.model)
        assert narrow.n_scored < wide.n_scored / 2

    @pytest.mark.parametrize("kind", [pulse.Regressor, pulse.CRF])
    def test_products_are_found_though_their_factors_do_nothing_alone(self, kind):
        rng = np.random.default_rng(0)
        columns = {f"u{number}": rng.normal(size=8_000) for number in range(12)}
        pairs = [((f"u{lag}", lag), (f"u{lag + 6}", 1 + lag // 2)) for lag in range(1, 5)]
        y = rng.normal(size=8_000) + sum(
            0.25 * np.roll(columns[one], lag) * np.roll(columns[other], other_lag)
            for (one, lag), (other, other_lag) in pairs
        )
        log = columns | {"y": y if kind is pulse.Regressor else y > 0}
        products = {frozenset((name, lag, pulse.Scalar()) for name, lag in pair) for pair in pairs}
        assert found(fit(log, 4, kind=kind, scalars=list(columns)).model) == products
        assert not products <= found(fit(log, 4, {"beam.MAX_FACTORS": 0}, kind=kind, scalars=list(columns)).model)


@pytest.mark.no_cover
class TestRichConditions:
    def test_fine_bins_narrow_the_beam(self):
        rng = np.random.default_rng(0)
        columns = {f"x{number}": rng.normal(size=2_000) for number in range(8)}
        is_due = np.any([shifted(columns["x0"] > 1.5, lag) for lag in range(3, 9)], axis=0)
        log = columns | {"y": chance_target(rng, is_due & shifted(columns["x1"] < 0, 2))}
        narrow, wide = (
            fit(log, 24, each, windows=True, thresholds=True) for each in (None, {"beam.THRESHOLD_BUDGET": 1.2e6})
        )
        assert found(narrow.model) == found(wide.model) != set()
        assert narrow.n_scored < wide.n_scored / 2

    def test_two_parts_of_a_wide_window_are_merged(self):
        rng = np.random.default_rng(2)
        event = rng.random(20_000) < 0.005
        is_due = np.any([shifted(event, lag) for lag in range(3, 42)], axis=0)
        model = fit({"event": event, "y": chance_target(rng, is_due)}, 45, windows=True).model
        assert found(model) == {frozenset({("event", (3, 41), True)})}

    def test_many_windows_are_suggested_at_once(self):
        rng = np.random.default_rng(0)
        events = {f"e{number}": rng.random(20_000) < 0.01 for number in range(12)}
        n_due = sum(np.any([shifted(event, lag) for lag in range(2, 8)], axis=0) for event in events.values())
        log = events | {"y": rng.logistic(size=20_000) < 2.5 * n_due - 3}
        many = fit(log, 8, windows=True)
        few = fit(log, 8, {"candidates.SUGGESTIONS_ALONE": 4}, windows=True)
        assert len(many.model.features_) == 12
        assert many.n_tried < few.n_tried / 2

    def test_a_parent_gets_more_than_one_suggestion(self):
        rng = np.random.default_rng(0)
        a, b, c = (rng.integers(n_symbols, size=20_000) for n_symbols in (20, 8, 12))
        alone = shifted(np.isin(a, [1, 5, 7, 11, 12]), 2)
        together = shifted(np.isin(b, [0, 3]), 1) & shifted(np.isin(c, [2, 4, 9]), 3)
        log = {"a": a, "b": b, "c": c, "y": 1.2 * alone + 2 * together + rng.logistic(size=20_000) > 2}
        one = fit(log, 4, {"candidates.SUGGESTIONS_PER_PARENT": 1}, conditions="rich")
        assert fit(log, 4, conditions="rich").n_rounds < one.n_rounds

    def test_each_lag_may_have_a_set_of_its_own(self, monkeypatch):
        rng = np.random.default_rng(0)
        x = rng.integers(20, size=10_000)
        n_causes = sum(shifted(np.isin(x, rng.choice(20, 6, replace=False)), lag) for lag in (1, 2, 3, 4))
        log = {"x": x, "y": 1.2 * n_causes + rng.logistic(size=10_000) > 2}
        objective = fit(log, 4, conditions="rich").objective
        monkeypatch.setattr("pulse._conditions.kinds.symbol_set.ORDERINGS", 1)
        assert objective < fit(log, 4, conditions="rich").objective
