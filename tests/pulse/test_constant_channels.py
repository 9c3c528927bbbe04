"""A channel with one value in every row is in no rule."""

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._data import columns
from tests.pulse.logs import write_parquet

N_ROWS = 4_000


def channels(model):
    return {condition.channel for rule in model.features_ for condition in rule.conditions}


def cases(state):
    """The outcome is likelier from a case's fourth row on, which a constant three rows back would tell."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"case": np.cumsum(rng.random(N_ROWS) < 0.15), "state": state})
    is_late = frame.groupby("case").cumcount() >= 3
    return frame.assign(y=rng.random(N_ROWS) < np.where(is_late, 0.6, 0.1))


@pytest.mark.parametrize("estimator", [pulse.CRF, pulse.Regressor])
@pytest.mark.parametrize("options", [{}, {"conditions": "rich"}, {"given": "state"}, {"l1": 0.01}])
@pytest.mark.parametrize(("state", "kind"), [("complete", "symbol"), (2.5, "numeric")])
def test_it_is_in_no_rule(state, kind, options, estimator):
    history = pulse.History(cases(state), "case", kinds={"state": kind})
    used = channels(estimator("y", 4, max_order=2, **options).fit(history))
    assert set() < used <= {"case", "y"}


def test_nor_from_disk(tmp_path):
    write_parquet(cases("complete"), tmp_path / "log.parquet")
    history = pulse.History.read(tmp_path / "log.parquet", episode="case", in_memory=False)
    assert "state" not in channels(pulse.CRF("y", 4).fit(history))


def test_nor_as_a_scalar():
    assert "state" not in channels(pulse.Regressor("y", 4, scalars="state").fit(pulse.History(cases(2.5), "case")))


def test_nor_as_an_attribute():
    frame = cases("complete")
    history = pulse.History(frame[["case", "y"]], "case", attributes=frame[["case", "state"]].drop_duplicates())
    assert "state" not in channels(pulse.CRF("y", 4, l1=0.001, max_order=1).fit(history))


def test_one_symbol_that_other_rows_lack_stays():
    fault = np.random.default_rng(0).random(N_ROWS) < 0.2
    assert channels(pulse.CRF("y", 3).fit({"fault": np.where(fault, "on", None), "y": np.roll(fault, 2)})) == {"fault"}


def test_a_number_that_the_sample_takes_for_constant_stays(monkeypatch):
    monkeypatch.setattr(columns, "SAMPLE_ROWS", 10)
    x = np.where(np.arange(N_ROWS) % 200 == 7, np.nan, 1.0)
    history = pulse.History({"x": x, "y": np.roll(np.isnan(x), 1)}, kinds={"x": "numeric"})
    assert channels(pulse.CRF("y", 1).fit(history)) == {"x"}


def test_a_clocks_only_channel_predicts_itself():
    firsts = np.random.default_rng(0).choice(20_000, 500, replace=False)
    history = pulse.History({"t": np.r_[firsts, firsts + 3], "event": ["ping"] * 1_000}, time="t", step=1)
    assert pulse.CRF("event=ping", 4).fit(history).features_[0].conditions == (("event", 3, "ping"),)
