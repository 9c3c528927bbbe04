"""The rules that a forecast selects: the true ones, none from overlap alone, and weak ones where they help."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import pulse
from bench.pulse.forecast_logs import NULLS, with_cause
from pulse import AtLeast, Condition, Window
from pulse._data import chunk
from pulse._data.history import source_of
from pulse._forward import selection
from pulse._forward.catalogue import Catalogue
from pulse._forward.ladders import conjunction_of
from pulse._forward.table import Cut
from pulse._model.estimator import rule_set_of, task_of
from pulse._report.log_words import unknown_in_words
from tests.pulse.logs import local_cluster, write_parquet
from tests.pulse.slow_conditions import MEANINGS, random_log


def soon(**settings):
    return pulse.CRF("fault", 12, within=5, episode="episode", **settings)


@pytest.mark.filterwarnings("ignore:On held-out rows")
@pytest.mark.parametrize("name", NULLS)
@pytest.mark.no_cover
def test_overlapping_spans_make_no_rule_but_the_cause(name):
    rng = np.random.default_rng(0)
    null = NULLS[name](rng)
    assert {each.channel for rule in soon().fit(null).features_ for each in rule.conditions} <= {"fault"}
    rules = soon().fit(with_cause(rng, null)).features_
    assert {each.channel for rule in rules for each in rule.conditions} <= {"cause", "fault", "episode"}
    assert (Condition("cause", Window(3, 7), True),) in [rule.conditions for rule in rules if not rule.is_weak]


@pytest.mark.parametrize("meaning", MEANINGS.values(), ids=MEANINGS)
def test_every_cut_of_every_ladder_holds_where_its_condition_does(meaning):
    log = random_log(meaning, [60, 1, 40, 50])
    problem = task_of(pulse.CRF("state=fail", meaning.lag(6), within=2), log.in_memory()).problem()
    space = selection._first_space(problem, Catalogue(problem), problem.n_rows)
    table = space.table
    cuts = [
        Cut(number, side * level)
        for number, ladder in enumerate(table.ladders)
        for side, is_there in zip((-1, 1), ladder.sides, strict=True)
        for level in range(2, ladder.n_levels if is_there else 0, 2)
    ]
    atoms = problem.vocabulary.atoms
    ids = [problem.vocabulary.ids(conjunction_of([(table.ladders[ladder], level)], atoms)) for ladder, level in cuts]
    (part,) = problem.labels.encoded.parts
    expected = part.activations(problem.vocabulary.pack(ids)).toarray()[space.sample.steps[0]]
    np.testing.assert_array_equal(np.transpose([table.holds([cut]) for cut in cuts]), expected)


def cases(rng, n_cases, effects):
    """Each case has six of the kinds of event, and those add up to the logit of its outcome."""
    has = rng.random((n_cases, len(effects))).argsort(axis=1) < 6
    case, kind = np.nonzero(has)
    log = pd.DataFrame({"case": case, "event": [f"e{each}" for each in kind]}).sample(frac=1, random_state=0)
    logits = has @ effects
    return log, pd.DataFrame({"case": range(n_cases), "lost": rng.random(n_cases) < expit(logits)}), logits


@pytest.mark.parametrize("l1", ["significant", "cv"])
def test_many_small_effects_give_weak_rules_that_rank_new_cases(l1):
    rng = np.random.default_rng(0)
    effects = np.tile([0.35, -0.35], 8)
    log, outcomes, _ = cases(rng, 1_200, effects)
    model = pulse.CRF("lost", 3, l1=l1).fit(pulse.History(log, "case", attributes=outcomes))
    rules = model.rules()
    assert 5 < rules["is_weak"].sum() <= len(rules) <= 40
    assert rules["weight_low"].isna().equals(rules["is_weak"])
    log, outcomes, logits = cases(rng, 3_000, effects)
    risks = model.forecast(log)[True]
    is_lost = outcomes["lost"][risks.index]
    assert roc_auc_score(is_lost, risks) > roc_auc_score(is_lost, logits[risks.index]) - 0.07


def test_the_limits_on_rules_and_conditions_hold():
    log, outcomes, _ = cases(np.random.default_rng(0), 1_200, np.tile([0.35, -0.35], 8))
    history = pulse.History(log, "case", attributes=outcomes)
    model = pulse.CRF("lost", 3, max_features=6, max_order=1, exclude="case").fit(history)
    assert [[each.channel for each in rule.conditions] for rule in model.features_] == [["event"]] * 6


def test_two_delayed_events_that_act_together_are_one_rule():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({name: rng.random(20_000) < 0.04 for name in ("leak", "restart", "idle")})
    both = log["leak"].shift(9).rolling(4).max().eq(1) & log["restart"].shift(1).rolling(3).max().eq(1)
    log["fault"] = rng.random(20_000) < 0.01 + 0.7 * both
    (rule,) = pulse.CRF("fault", 20, within=1).fit(log).features_
    assert set(rule.conditions) == {Condition("leak", Window(9, 12), True), Condition("restart", Window(1, 3), True)}


def test_effects_that_add_up_stay_apart():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({name: rng.random(40_000) < 0.12 for name in ("leak", "heat", "service")})
    earlier = log.shift(1, fill_value=False)
    log["fault"] = rng.random(40_000) < expit(earlier @ [1.5, 1, -2] - 1.5)
    assert [len(rule.conditions) for rule in pulse.CRF("fault", 4, within=1).fit(log).features_] == [1, 1, 1]


def test_a_count_that_lowers_the_risk_is_found():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"check": np.where(rng.random(20_000) < 0.2, "done", None)})
    is_safe = log["check"].notna().rolling(10).sum().shift(1) >= 3
    log["fault"] = rng.random(20_000) < np.where(is_safe, 0.02, 0.3)
    (rule,) = pulse.CRF("fault", 10, within=1).fit(log).features_
    assert rule.conditions == (Condition("check", Window(1, 10), AtLeast(3, "done")),)
    assert rule.weight == pytest.approx(-3, abs=0.3)


def test_the_time_since_any_repair_is_put_plainly(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"repair": rng.choice(["belt", "pump", "seal", None], 20_000, p=[0.03, 0.03, 0.03, 0.91])})
    is_worn = log["repair"].notna().rolling(12, 1).sum().shift(1) == 0
    log["fault"] = rng.random(20_000) < 0.02 + 0.3 * is_worn
    pulse.CRF("fault", 30, within=1).fit(log).save(tmp_path / "model")
    assert pulse.load(tmp_path / "model").rules()["rule"].tolist() == [
        "no repair (in the last 12 steps) → fault = True within 1 step more likely"
    ]


def test_several_classes_and_a_total():
    rng = np.random.default_rng(0)
    opening = rng.choice(["claim", "query", "order"], 900)
    events = np.c_[opening, rng.choice(["call", "mail"], (900, 4))].ravel()
    log = pd.DataFrame({"case": np.arange(4_500) // 5, "event": events})
    log["cost"] = 10.0 * (log["event"].shift(2) == "claim") + rng.normal(size=4_500)
    ends = pd.Series(opening).map({"claim": "paid", "query": "answered", "order": "sent"})
    history = pulse.History(log, "case", attributes={"case": range(900), "end": ends})
    assert pulse.CRF("end", 3).fit(history).forecast(log).idxmax(axis=1).tolist() == ends.tolist()
    totals = pulse.Regressor("cost", 3, within=2, episode="case").fit(log).forecast(log[::5])
    assert totals.columns.tolist() == ["total of cost within 2 steps"]
    np.testing.assert_allclose(totals.iloc[:, 0], 10 * (opening == "claim"), atol=0.5)


def test_a_prelude_of_old_records_is_not_a_time_without_faults():
    rng = np.random.default_rng(0)
    days = pd.DataFrame({"unit": np.arange(4_000) // 200, "time": np.tile(pd.date_range("2025", periods=200), 20)})
    days["fault"] = rng.random(4_000) < 0.1
    installed = pd.DataFrame({"unit": range(20), "time": pd.Timestamp("2024-06"), "work": "installed"})
    history = pulse.History([installed, days], "unit", "time", step="1D")
    model = pulse.CRF("fault", 5, within=1).fit(history)
    assert rule_set_of(model).class_counts.tolist() == [(~days["fault"]).sum(), days["fault"].sum()]
    assert "all before 2025-01-01" in unknown_in_words(rule_set_of(model), source_of(history))


@pytest.mark.parametrize(
    "log",
    [{"fault": [True, False, False, True]}, {"fault": [False, True, False] * 9, "same": ["a"] * 27}],
    ids=["four rows", "a constant"],
)
def test_a_log_with_nothing_to_look_at_gets_the_base_rate(log):
    model = pulse.CRF("fault", 2, within=1, exclude="fault").fit(log)
    assert model.forecast(log).loc[0, True] == pytest.approx(np.mean(log["fault"][1:]), abs=0.02)


@pytest.mark.no_cover
def test_memory_disk_and_cluster_give_one_forecast(monkeypatch, tmp_path):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 1_024)
    rng = np.random.default_rng(0)
    log = with_cause(rng, NULLS["unlike episodes"](rng))
    log = pd.concat([log, log.assign(episode=log["episode"] + 50)])
    write_parquet(log, tmp_path / "log.parquet")
    in_memory, on_disk = (
        pulse.History.read(tmp_path / "log.parquet", episode="episode", in_memory=where) for where in (True, False)
    )
    expected = soon(n_threads=1).fit(in_memory)
    assert soon(n_threads=2).fit(on_disk).features_ == expected.features_ != []
    with local_cluster(tmp_path, n_workers=2, processes=False) as cluster, cluster.get_client() as client:
        model = soon(client=client).fit(on_disk)
        assert model.features_ == expected.features_
        pd.testing.assert_frame_equal(model.forecast(on_disk), expected.forecast(in_memory))
