"""A frame of any library, and its file in any format that keeps its meaning, give one model."""

import datetime
import decimal
import json
import tempfile
import uuid
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pulse
import swar
from tests.reading.logs import fitted, planted, values

N_ROWS = 300
WORDS = ["NA", "007", 'é, "x"', "1.10"]
DAYS = [datetime.date(2024, 1, day) for day in (1, 2, 13, 14)]
TIMES = [datetime.datetime(2024, month, 1, 10, 30) for month in (1, 4, 7, 10)]
DURATIONS = [datetime.timedelta(seconds=seconds) for seconds in (1, 90, 86_400, -5)]
FRACTIONS = [0.5, -1.25, 3.0, 1024.0]
MANY = (np.arange(100) / 8 - 3).tolist()


def arrow(kind, *, text=True):
    return pd.ArrowDtype(kind), text


# Values, their type, and whether text keeps their meaning.
COLUMNS = [
    *(([0, 1, 100, 127], f"{sign}int{bits}", True) for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(([0, 1, 100, 127], f"{sign}Int{bits}", True) for sign in ("", "U") for bits in (8, 16, 32, 64)),
    *(
        ([0, 1, 100, 127], *arrow(pa.type_for_alias(f"{sign}int{bits}")))
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    ),
    ([-(2**63), 2**53, 2**53 + 1, 2**63 - 1], "Int64", True),
    ([0, 2**63, 2**64 - 2, 2**64 - 1], "UInt64", True),
    *(
        (each, kind, True)
        for each in (FRACTIONS, MANY)
        for kind in ("float16", "float32", "float64", "Float32", "Float64")
    ),
    *((each, *arrow(kind)) for each in (FRACTIONS, MANY) for kind in (pa.float32(), pa.float64())),
    ([0.1, 0.7, 1e-7, 1e20], "float32", False),
    ([0.1, 1 / 3, 1e-7, 1e20], "float64", True),
    *(([True, False], kind, True) for kind in ("bool", "boolean", "bool[pyarrow]", object)),
    *((WORDS, kind, True) for kind in (object, "str", "string[python]", "string[pyarrow]", "category")),
    *((WORDS, *arrow(kind)) for kind in (pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string()))),
    ([1, 20, 300], "category", False),
    (["10", "20", " a", "a", ""], object, False),
    ([b"a", b"\xff"], *arrow(pa.binary(), text=False)),
    ([b"a", b"\xff"], object, False),
    ([uuid.UUID(int=number) for number in range(3)], object, False),
    *(
        ([decimal.Decimal(each) for each in ("0.10", "2.25", "-3.00")], kind, False)
        for kind in (object, pd.ArrowDtype(pa.decimal128(9, 2)))
    ),
    ([decimal.Decimal(2**60 + n) for n in range(3)], *arrow(pa.decimal128(38, 0), text=False)),
    *((DAYS, kind, True) for kind in (object, "date32[pyarrow]", "date64[pyarrow]")),
    *((TIMES, kind, True) for kind in ("M8[s]", "M8[ns]", "datetime64[us, Europe/Berlin]", "timestamp[ms][pyarrow]")),
    (TIMES, *arrow(pa.timestamp("us", "Asia/Tokyo"))),
    (TIMES, "period[D]", False),
    *((DURATIONS, kind, True) for kind in ("m8[s]", "m8[ns]", "duration[ms][pyarrow]")),
    *(([datetime.time(6), datetime.time(14, 30)], kind, False) for kind in (object, "time64[us][pyarrow]")),
    (list(pd.interval_range(0, 3)), "interval[int64, right]", False),
    ([None], *arrow(pa.null(), text=False)),
]


def json_lines(frame):
    """pandas would round floats, and write long ids beside a gap as floats."""

    def plain(value):
        if pd.isna(value):
            return None
        return (
            value.item() if isinstance(value, np.generic) else value if isinstance(value, int | float) else str(value)
        )

    columns = {name: list(map(plain, column.astype(object))) for name, column in frame.items()}
    return "".join(
        json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in zip(*columns.values(), strict=True)
    )


def model_of(history):
    with warnings.catch_warnings(action="ignore"):  # times are left out
        model = fitted(history)
    labels = {name: list(map(str, each)) for name, each in model.channels_.items()}
    rules = model.rules()
    return history.kinds, labels, rules["rule"].tolist(), rules["weight"].round(6).tolist()


@pytest.mark.parametrize(
    ("symbols", "dtype", "text_keeps_it"), COLUMNS, ids=[f"{n}-{each[1]}" for n, each in enumerate(COLUMNS)]
)
@settings(max_examples=2)
@given(seed=st.integers(1, 2**16))
@pytest.mark.no_cover
def test_every_type_of_column(symbols, dtype, text_keeps_it, seed):
    if isinstance(symbols[0], uuid.UUID):
        try:
            pa.array(symbols)
        except pa.ArrowInvalid:
            pytest.skip("this version of pyarrow cannot write UUIDs")
    rng = np.random.default_rng(seed)
    codes = rng.integers(len(symbols), size=N_ROWS)
    column = pd.Series(symbols, dtype=dtype).take(codes).reset_index(drop=True)
    if (
        seed % 2
        and not (isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub")
        and "interval" not in str(dtype)
    ):
        column = column.reindex(np.flatnonzero(rng.random(N_ROWS) < 0.9)).reindex(range(N_ROWS))
    y = np.roll(codes < len(symbols) / 3, 1) ^ (rng.random(N_ROWS) < 0.05)
    frame = pd.DataFrame({"t": np.arange(N_ROWS), "a": column, "y": y, "part": rng.choice(["09", "10"], N_ROWS)})
    frame = frame.sample(frac=1, random_state=seed)
    expected = model_of(pulse.History(frame, time="t"))
    assert expected[2] or expected[0]["a"] == "time" or symbols == [None]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame.to_parquet(folder / "log.parquet")
        frame.to_parquet(folder / "parts", partition_cols=["part"])
        if text_keeps_it:
            frame.to_csv(folder / "log.csv")
            (folder / "log.jsonl").write_text(json_lines(frame))
        for path in folder.iterdir():
            assert model_of(pulse.History.read(path, time="t", in_memory=path.is_file())) == expected, path.name
        assert model_of(pulse.History(pq.read_table(folder / "log.parquet"), time="t")) == expected


def test_polars_frames_and_columns():
    frame = planted().assign(t=pd.date_range("2020-01-01", periods=600).date, gap=pd.array([2**60, None] * 300))
    expected = pulse.History(frame, time="t")
    theirs = pl.from_pandas(frame).with_columns(pl.col("a").cast(pl.Categorical))
    for log in (theirs, theirs.lazy(), theirs.to_dict(), theirs.to_arrow(), theirs.to_arrow().to_batches()[0]):
        history = pulse.History(log, time="t")
        assert values(history) == values(expected)
        assert history.index["t"].tolist() == expected.index["t"].tolist()
    model = pulse.CRF("y", 3, exclude="y", time="t").fit(theirs.drop("y"), theirs["y"])
    np.testing.assert_array_equal(model.predict_proba(theirs), model.predict_proba(expected))
    assert len(model.features_) == 1


@pytest.mark.parametrize("step", [None, 1])
def test_a_history_does_not_change_with_its_frame(step):
    arrays = {"t": np.arange(4.0), "case": np.zeros(4, int), "small": np.arange(4), "large": np.arange(4) * 999}
    arrays |= {"x": np.arange(4) / 2, "flag": np.ones(4, bool), "word": np.array(list("abcd"), object)}
    frame = pd.DataFrame(arrays).astype({"word": "category", "large": "Int64"})
    attributes = pd.DataFrame({"case": [0], "size": [1.5]})
    histories = [pulse.History(log, "case", "t", step=step, attributes=attributes) for log in (arrays, frame)]
    expected = values(pulse.History(frame.copy(), "case", "t", attributes=attributes.copy()))
    for name, array in arrays.items():
        array[:] = array[1]
        frame.loc[:, name] = frame.loc[1, name]
    attributes.loc[0, "size"] = 0
    for history in histories:
        assert values(history) == expected
        assert history.index["t"].tolist() == [0, 1, 2, 3]


def test_a_selector_takes_any_frame_and_keeps_its_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"flag": rng.random(200) < 0.5, "code": pd.Categorical(rng.choice(["007", "7"], 200))})
    X["day"] = pd.date_range("2024-01-01", periods=200)[rng.permutation(200)]
    y = X["flag"] + 2.0 * (X["code"] == "007")
    selector = swar.InvaseRegressor(swar.FastRecipe(steps=40), random_state=0).fit(pl.from_pandas(X), y)
    assert selector.get_feature_names_out().tolist() == ["flag", "code"]
    for frame in (X, pl.from_pandas(X), pa.table(X), pa.table(X).to_pandas(types_mapper=pd.ArrowDtype)):
        assert selector.transform(frame).tolist() == X[["flag", "code"]].to_numpy().tolist()
        np.testing.assert_array_equal(selector.predict(frame), selector.predict(X))
    assert selector.set_output(transform="pandas").transform(X).equals(X[["flag", "code"]])


def test_long_ids_as_classes_stay_apart():
    y = pd.Series([2**60 + 1, 2**60 + 2] * 20, dtype="Int64")
    selector = swar.InvaseClassifier(swar.FastRecipe(steps=10), random_state=0).fit(np.arange(40.0)[:, None], y)
    assert selector.classes_.tolist() == [2**60 + 1, 2**60 + 2]


def test_an_action_selector_matches_a_polars_frames_columns_by_name():
    rng = np.random.default_rng(0)
    states = pl.DataFrame(rng.normal(size=(1_000, 2)), ["p", "q"])
    actions = rng.uniform(-1, 1, (1_000, 2))
    moved = states.with_columns(pl.col("q") + actions[:, 0] * (states["p"].to_numpy() > 0))
    pruner = swar.ActionSelector(random_state=0).fit(states, actions, moved)
    masks = pruner.select(states)
    assert 0.3 < masks[:, 0].mean() < 0.7
    np.testing.assert_array_equal(pruner.select(states["q", "p"]), masks)
