"""Each rule's evidence, in Python, in the terminal, as JSON and in a saved model; and the warnings about a fit."""

import json

import numpy as np
import pandas as pd
import pytest

import pulse
from tests.pulse.logs import ALARM_RULE, alarm_log, chance_target, holds, shifted


@pytest.fixture(scope="module")
def cases():
    frame = alarm_log(6_000)
    return frame.assign(case=frame.index // 20, copy=frame["b"].str.upper())


@pytest.fixture(scope="module")
def model(cases):
    return pulse.CRF("y", 4, episode="case").fit(cases)


@pytest.fixture(scope="module")
def corrected():
    """`high` makes y likelier, but less so than `any` does, which it implies."""
    rng = np.random.default_rng(0)
    level = rng.random(20_000)
    y = rng.random(20_000) < shifted(np.select([level > 0.9, level > 0.7], [0.5, 0.9], 0.05), 1, 0.05)
    return pd.DataFrame({"any": level > 0.7, "high": level > 0.9, "y": y})


@pytest.fixture
def discover(run_pulse):
    def run(frame, *options):
        frame.to_csv("log.csv", index=False)
        status, out, _ = run_pulse("discover", "log.csv", "--target", "y", *options)
        assert status == 0
        return out

    return run


def test_episodes_and_held_out_rates_are_plain_counts(model, cases):
    rows = holds(cases, ALARM_RULE, "case")
    is_held_out = cases["case"] % 5 == 4
    rule = model.rules().iloc[0]
    assert rule["episodes"] == cases["case"][rows].nunique()
    assert rule["held_out_support"] == (rows & is_held_out).sum()
    assert rule["held_out_with"] == pytest.approx(cases["y"][rows & is_held_out].mean())
    assert rule["held_out_without"] == pytest.approx(cases["y"][~rows & is_held_out].mean())
    assert rule["held_out_is_blind"]
    assert rule["weight_low"] < rule["weight"] < rule["weight_high"]


def test_one_long_episode_holds_out_the_last_fifth_of_the_rows_with_a_target():
    frame = alarm_log(5_000).astype({"y": "Int64"})
    frame.loc[2_500:, "y"] = pd.NA
    (rule,) = pulse.CRF("y", 4).fit(frame).features_
    assert rule.held_out.support == holds(frame, ALARM_RULE)[2_000:2_500].sum()


def test_a_rule_that_needed_the_held_out_rows_says_so(discover):
    rng = np.random.default_rng(0)
    old, new = rng.random((2, 10_000)) < 0.05
    new[:8_000] = False
    frame = pd.DataFrame({"old": old, "new": new, "y": chance_target(rng, shifted(old | new, 1))})
    rules = pulse.CRF("y", 2).fit(frame).features_
    assert {rule.conditions[0].channel: rule.held_out.is_blind for rule in rules[:2]} == {"old": True, "new": False}
    assert "(these rows helped to find it)" in discover(frame, "--horizon", "2")


@pytest.mark.filterwarnings("ignore:On held-out rows")
@pytest.mark.parametrize("spread", [0, 1])
def test_intervals_cover_the_effect_of_an_attribute(spread):
    """With episodes that differ, the interval of independent rows would be a fifth as wide."""
    episode = np.repeat(np.arange(100), 50)
    covered = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        is_big = rng.random(100) < 0.3
        y = (2 * is_big + rng.normal(0, spread, 100))[episode] + rng.normal(size=len(episode))
        frame = pd.DataFrame({"episode": episode, "big": is_big[episode], "y": y})
        (rule,) = pulse.Regressor("y", 0, given="big", exclude="episode", episode="episode").fit(frame).features_
        low, high = sorted(np.abs(rule.interval))
        covered.append(low < 2 < high)
        assert high - low < (1.4 if spread else 0.2)
    assert sum(covered) >= 26


def test_the_interval_of_a_certain_outcome_is_far_from_zero():
    rng = np.random.default_rng(0)
    guard = rng.random(5_000) < 0.03
    y = (rng.random(5_000) < 0.3) & ~shifted(guard, 1)
    (rule,) = pulse.CRF("y", 2).fit({"guard": guard, "y": y}).features_
    low, high = sorted(np.abs(rule.interval))
    assert 2 < low < abs(rule.weight) < high


def test_a_rule_whose_rates_say_the_opposite_names_the_rule_that_it_corrects(corrected, discover):
    table = pulse.CRF("y", 1, max_order=1).fit(corrected).rules()
    assert table["corrects"].tolist() == [pd.NA, 0]
    assert table["rate_with"][1] > table["rate_without"][1]
    assert table["rule"][1] == "high = True (1 step earlier) → y = True less likely than other rules make it"
    assert "it only corrects rule 1" in discover(corrected, "--horizon", "1", "--max-order", "1")


def test_the_terminal_and_the_json_show_all_of_it(model, cases, discover):
    rule = model.features_[0]
    words = "a = 2 (3 steps earlier) and copy = ON (1 step earlier)"
    assert model.rules()["alternatives"][0] == (words,)
    printed = discover(cases, "--horizon", "4", "--episode", "case")
    assert f"support {rule.support} in {rule.episodes} episodes" in printed
    n_with = cases["y"][holds(cases, ALARM_RULE, "case")].sum()
    assert f"it holds for {n_with} of the {cases['y'].sum():,} such outcomes" in printed
    assert f"held out: {rule.held_out.rate_with:.1%} with it" in printed
    assert f"(95% interval {rule.interval[0]:+.2f} to {rule.interval[1]:+.2f})" in printed
    assert f"the data cannot tell it from: {words}" in printed

    stored, *_ = json.loads(discover(cases, "--horizon", "4", "--episode", "case", "--json"))["rules"]
    assert stored["interval"] == pytest.approx(rule.interval)
    assert stored["episodes"] == rule.episodes
    assert stored["held_out"] == rule.held_out._asdict()
    assert {"channel": "copy", "lag": 1, "value": "ON"} in stored["alternatives"][0]


def test_a_saved_model_keeps_it(model, tmp_path):
    model.save(tmp_path / "model")
    assert pulse.load(tmp_path / "model").features_ == model.features_


def test_a_lasso_has_none(cases):
    table = pulse.CRF("y", 4, l1=0.01, episode="case").fit(cases).rules()
    assert len(table)
    assert table[["weight_low", "episodes", "held_out_with"]].isna().all(axis=None)


class TestWarnings:
    def test_a_rule_that_stops_holding(self):
        rng = np.random.default_rng(0)
        event = rng.random(10_000) < 0.2
        y = chance_target(rng, shifted(event, 1) & (np.arange(10_000) < 8_000), high=0.6)
        with pytest.warns(UserWarning, match="no better than the base rate. Before acting on its rules"):
            pulse.CRF("y", 1, exclude="y").fit({"event": event, "y": y})

    @pytest.mark.parametrize("kind", [pulse.CRF, pulse.Regressor])
    def test_a_channel_that_is_written_once_the_outcome_is_known(self, kind):
        y = np.random.default_rng(0).integers(3, size=3_000)
        frame = pd.DataFrame({"invoice": np.array(["none", "small", "large"])[y], "y": y})
        with pytest.warns(UserWarning, match=r"^Column 'invoice' gives the outcome away.*exclude='invoice'"):
            kind("y", 1, given="invoice").fit(frame)

    def test_a_label_that_is_copied_to_every_row_of_its_case(self):
        case = np.arange(5_000) // 10
        frame = pd.DataFrame({"case": case, "y": (np.random.default_rng(0).random(500) < 0.3)[case]})
        with pytest.warns(UserWarning, match=r"^The past of 'y' gives the outcome away.*exclude='y'"):
            pulse.CRF("y", 3, episode="case").fit(frame)

    @pytest.mark.filterwarnings("error")
    def test_a_precursor_of_a_rare_event_is_none(self):
        rng = np.random.default_rng(0)
        error = rng.random(500_000) < 0.0004
        assert pulse.CRF("y", 2).fit({"error": error, "y": shifted(error, 2) & (rng.random(500_000) < 0.5)}).features_

    @pytest.mark.filterwarnings("error")
    def test_a_strong_rule_is_none(self):
        assert pulse.CRF("y", 4).fit(alarm_log()).features_
