import datetime
import decimal

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._data import chunk
from tests.pulse.logs import ALARM_RULE, alarm_log, chance_target, found, holds, shifted


def fit(history, horizon=3, target="y", **settings):
    return pulse.CRF(target, horizon, **settings).fit(history)


@pytest.mark.parametrize("l1", ["significant", 1e-3])
def test_no_rule_links_one_episodes_end_to_the_nexts_start(l1):
    rng = np.random.default_rng(0)
    episodes = [["B", *rng.choice(["x", "y", "z"], rng.integers(2, 8)), "A"] for _ in range(500)]
    frame = pd.DataFrame(
        [(case, event) for case, events in enumerate(episodes) for event in events], columns=["case", "event"]
    )
    model = fit(pulse.History(frame, episode="case"), target="event", l1=l1)
    assert all(value != "A" for rule in found(model) for _, _, value in rule)
    assert model.rules()["rule"][0] == "the episode began (this step) → event = B more likely"


def test_interleaved_cases_with_tied_times_give_the_sorted_result_in_the_order_given():
    frame = alarm_log().assign(case=np.repeat(["NA", "b", "c", "10"], 1_000), time=np.tile(np.arange(1_000) // 3, 4))
    mixed = frame.sort_values("time", ascending=False, kind="stable")
    tidy, tangled = (pulse.History(rows, episode="case", time="time") for rows in (frame, mixed))
    model = fit(tangled)
    assert model.features_ == fit(tidy).features_
    assert found(model) == {ALARM_RULE}
    np.testing.assert_array_equal(model.predict_proba(tangled), model.predict_proba(tidy)[mixed.index])
    np.testing.assert_array_equal(
        model.transform(tangled).toarray()[:, 0], holds(frame, ALARM_RULE, "case")[mixed.index]
    )
    assert tangled.index["case"].tolist() == mixed["case"].tolist()


@pytest.mark.parametrize("step", [None, 1])
def test_lags_cross_shards(monkeypatch, step):
    frame = alarm_log().assign(case=lambda f: f.index // 700, time=lambda f: f.index, rare=lambda f: f.index % 97)
    history = pulse.History(frame, episode="case", time="time", step=step)
    whole = fit(history, 70, l1=0.012)
    conditions = [[("a", 70, 1), ("rare", 65, 3)], [("rare", 1, 63)], [("case", 66, pulse.START)]]
    monkeypatch.setattr(chunk, "SHARD_STEPS", 64)
    pieces = fit(history, 70, l1=0.012)
    assert found(pieces) == found(whole)
    np.testing.assert_allclose(pieces.predict_proba(history), whole.predict_proba(history), atol=1e-6)
    expected = np.column_stack([holds(frame, each, "case") for each in conditions])
    np.testing.assert_array_equal(pulse.Basis(history, 70).evaluate(conditions).toarray(), expected)


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b", "NA", "=1+1"],
        [-5, -1, 0, 7],
        np.array([-128, 0, 5, 127], np.int8),
        np.array([-100, -99, -98, -97], np.int8),
        np.array([2**64 - 1, 2**64 - 2, 2**64 - 3, 2**64 - 4], np.uint64),
        [-(2**62), 0, 1, 2**62],
        np.array([0.5, 0.25, -1, 2], np.float16),
        np.array([4, 3, 2, 1], ">i4"),
        [False, False, True, False],
        pd.Categorical(["w", "x", "y", "z"], categories=["z", "unused", "y", "x", "w"]),
        pd.array([1, None, 3, 4], "Int64"),
        np.array([1, "one", 2.5, None], object),
        np.array([b"a", b"b", b"c", b"d"]),
    ],
)
def test_rules_and_saved_models_keep_the_users_labels(labels, tmp_path):
    frame = alarm_log()
    labels = np.array(labels) if isinstance(labels, list) else labels
    history = pulse.History({"a": labels[frame["a"].to_numpy()], "b": frame["b"], "y": frame["y"]})
    fit(history).save(tmp_path / "model")
    model = pulse.load(tmp_path / "model")
    assert found(model) == {frozenset({("a", 3, labels[2]), ("b", 1, "on")})}
    np.testing.assert_array_equal(model.transform(history).toarray()[:, 0], holds(frame, ALARM_RULE))


@pytest.mark.parametrize("n_symbols", [300, 5_000])
def test_many_symbols_work_as_cause_and_as_target(n_symbols):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(20_000) < 0.02, 7, rng.integers(n_symbols, size=20_000))
    for step in np.flatnonzero(x[:-1] == 7):
        x[step + 1] = n_symbols - 1 if x[step] == 7 else x[step + 1]
    model = fit(pulse.History({"x": np.char.add("s", x.astype(str))}), 1, target="x")
    assert [(rule.conditions, rule.outcome) for rule in model.features_] == [
        ((("x", 1, "s7"),), (("x", 0, f"s{n_symbols - 1}"),))
    ]


def test_read_only_strided_and_mapped_arrays_work(tmp_path):
    frame = alarm_log().assign(b=lambda f: (f["b"] == "on") * 1)
    np.save(tmp_path / "log.npy", frame.to_numpy(np.int8)[::-1].copy())
    mapped = np.load(tmp_path / "log.npy", mmap_mode="r")[::-1]
    assert fit(pulse.History(dict(zip(frame, mapped.T, strict=True)))).features_ == fit(pulse.History(frame)).features_


def test_missing_values_lose_no_row_and_missing_targets_are_context():
    frame = alarm_log()
    gaps = np.random.default_rng(1).random(len(frame)) < 0.5
    holey = frame.assign(unused=np.where(gaps, np.nan, 1.0), blank=None, void=np.nan)
    assert fit(pulse.History(holey)).features_[0].support == holds(frame, ALARM_RULE).sum()
    history = pulse.History(frame.assign(y=frame["y"].mask(gaps)))
    model = fit(history)
    assert model.features_[0].support == (holds(frame, ALARM_RULE) & ~gaps).sum()
    chances = model.predict_proba(history)[np.arange(len(frame)), frame["y"]]
    assert model.log_loss(history) == pytest.approx(-np.log(chances[~gaps]).mean())


def test_bins_are_learned_at_fit_and_kept():
    rng = np.random.default_rng(0)
    x = rng.permutation(np.linspace(0, 100, 20_000))
    model = fit(pulse.History({"x": x, "y": chance_target(rng, shifted(x >= 75, 2))}), bins=4)
    assert [interval.left for interval in model.channels_["x"][1:]] == [25, 50, 75]
    assert model.rules()["rule"].tolist() == ["x ≥ 75 (2 steps earlier) → y = 1 more likely"]
    later = pulse.History({"x": [75, 74.9, np.inf, np.nan, 0, 0]})
    assert model.transform(later).toarray()[:, 0].tolist() == [0, 0, 1, 0, 1, 0]


def test_a_value_that_fills_most_bins_is_set_apart():
    x = np.r_[np.zeros(950), np.linspace(1, 2, 50)]
    model = fit(pulse.History({"x": x, "y": x > 0}))
    assert [interval.left for interval in model.channels_["x"]] == [-np.inf, 1]


def test_kinds_are_guessed_and_can_be_overridden():
    n = np.arange(200)
    columns = {"few": n % 3 / 2, "many": n / 7, "int": n % 60, "id": n, "day": [datetime.date(2020, 1, 1)] * 200}
    kinds = {"few": "symbol", "many": "numeric", "int": "symbol", "id": "identifier", "day": "time"}
    assert pulse.History(columns).kinds == kinds
    overrides = {"id": "numeric", "many": "symbol"}
    assert pulse.History(columns, kinds=overrides).kinds == kinds | overrides


def test_ids_and_free_text_are_named_and_left_out():
    frame = alarm_log().assign(id=lambda f: f.index, note=lambda f: "ticket " + f.index.astype(str))
    with pytest.warns(UserWarning, match="left out") as caught:
        model = fit(pulse.History(frame))
    assert [str(warning.message).split()[1] for warning in caught] == ["'id'", "'note'"]
    assert list(model.channels_) == ["a", "b", "y"]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {}, "empty"),
        ({"a": []}, {}, "empty"),
        ({"a": [1, 2], "b": [1]}, {}, "differ in length"),
        ({"a": np.zeros((2, 2))}, {}, "1-D"),
        ({"a": [[1], [2]]}, {}, "nested"),
        ({"a": [1], "b": [1]}, {"episode": "case"}, "The columns are 'a', 'b'"),
        ({"a": [1]}, {"episode": "a"}, "no column beside"),
        ({"a": [1, 2], "e": ["x", None]}, {"episode": "e"}, "'e' has no value in data row 2"),
        ({"a": [1, 2], "t": [1, np.inf]}, {"time": "t"}, "infinite"),
        ({"a": [1, 2], "t": ["2020-01-01", "soon"]}, {"time": "t"}, "'t' holds 'soon'"),
        ({"a": ["1", "x"]}, {"kinds": {"a": "numeric"}}, "'a' should be numeric, but holds 'x'"),
        ({"a": [1]}, {"kinds": {"a": "float"}}, "'symbol' or 'numeric'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "Two columns"),
    ],
)
def test_bad_columns_are_refused_by_name(columns, options, message):
    with pytest.raises(ValueError, match=message):
        pulse.History(columns, **options)


@pytest.mark.parametrize("values", [[decimal.Decimal(n) / 7 for n in range(99)], [pd.NA, *np.arange(98) / 7]])
def test_amounts_held_as_objects_are_numeric(values):
    assert pulse.History({"x": np.array(values, object)}).kinds == {"x": "numeric"}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int64])
def test_views_across_a_matrix_read_as_their_copies(dtype):
    matrix = np.random.default_rng(0).integers(3, 7, size=(40_000, 300)).astype(dtype)
    matrix[-1, :2] = 127, np.array(-1).astype(dtype)  # too large for a code, and only in the last band
    matrix[2:, 3] = matrix[:-2, 0] == 4
    views = {f"c{c}": matrix[:, c] for c in range(4)}
    model = pulse.CRF("c3", horizon=2).fit(pulse.History(views))
    assert model.channels_ == {name: tuple(np.unique(view).tolist()) for name, view in views.items()}
    assert model.features_[0].conditions == (("c0", 2, 4),)
