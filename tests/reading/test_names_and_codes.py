"""Nothing is renamed, merged or rounded on the way in, and a file at prediction is read as the model has learned."""

import decimal
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pulse
from pulse._cli.saved_model import warn_of_unseen_values
from pulse._data.alphabet import Alphabet
from tests.reading.logs import fitted, planted, values

SUFFIXES = ["csv", "jsonl", "parquet", "xlsx"]


def saved(frame, path):
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in frame.to_dict("records")))
    else:
        {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}[path.suffix](path, index=False)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_names_stay_apart(tmp_path, suffix):
    frame = pd.DataFrame([range(7)], columns=["y", "Y", "y_1", "a.b", "a", 'x"; --', "file_row_number"])
    assert values(pulse.History.read(saved(frame, tmp_path / f"log.{suffix}"))) == frame.to_dict("list")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "codes",
    [
        ["007", "7"],
        ["1.1", "1.10", "1.2"],
        ["008.45", "250.1"],
        ["250.0", "250.00"],
        ["1E5", "10E4", "2"],
        ["+4915112345678", "+4915112345679"],
        ["123 456 789", "123 456 780"],
        ["0x1F", "1_000"],
        ["NA", "None", "null"],
        ["yes", "no", "T", "F"],
        ["30000000000000000001", "30000000000000000002"],
        ["1.2.10", "1.2.11"],
    ],
)
def test_codes_stay_as_written(tmp_path, suffix, codes):
    history = pulse.History.read(saved(pd.DataFrame({"code": codes, "y": 1}), tmp_path / f"log.{suffix}"))
    assert (values(history)["code"], history.kinds["code"]) == (codes, "symbol")


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_declared_text_is_not_touched(tmp_path, suffix):
    codes = ["a", " a", "é", "e\u0301", "", "10"]
    assert values(pulse.History.read(saved(pd.DataFrame({"code": codes}), tmp_path / f"log.{suffix}")))["code"] == codes


@pytest.mark.parametrize("first", [2**53, 2**63 - 2, 2**64 - 2])
def test_long_ids_beside_a_gap_are_not_rounded(tmp_path, first):
    ids = [first, None, first + 1]
    frame = pd.DataFrame({"id": pd.array(ids, "UInt64"), "y": 1})
    histories = [pulse.History.read(saved(frame, tmp_path / f"log.{suffix}")) for suffix in SUFFIXES[:3]]
    as_decimals = pa.array([each and decimal.Decimal(each) for each in ids], pa.decimal128(38, 0))
    pq.write_table(pa.table({"id": as_decimals}), tmp_path / "decimals.parquet")
    histories.append(pulse.History.read(tmp_path / "decimals.parquet"))
    columns = [ids, [first, np.nan, first + 1], pa.array(ids, pa.uint64()), as_decimals.to_pylist()]
    for history in [*histories, *(pulse.History({"id": column}) for column in columns)]:
        assert values(history)["id"] == ids


def test_long_ids_stay_apart_when_tables_are_joined():
    signed, unsigned = ({"t": [0], "id": np.array([2**60 + n], kind)} for n, kind in enumerate(["i8", "u8"]))
    assert values(pulse.History([signed, unsigned], time="t"))["id"] == [2**60, 2**60 + 1]
    joined = pulse.History.concat([pulse.History({"id": [2**60, 2**60 + 1]}), pulse.History({"other": [1]})])
    assert values(joined)["id"] == [2**60, 2**60 + 1, None]


def test_a_respelt_code_gets_a_warning(write, run_pulse):
    fitted(pulse.History(planted())).save("model")
    with pytest.warns(UserWarning, match="'A', which the model knows only in another spelling"):
        warn_of_unseen_values(pulse.History({"a": list("Abcd")}), {"a": Alphabet(tuple("abcd"))})
    assert "'a', which the model's rules use" in run_pulse("predict", "model", str(write("b,y\n1,0\n")))[2]


def test_episodes_past_64_bits_stay_apart(write):
    path = write("".join(f'{{"case": {3 * 10**19 + n}, "y": 1}}\n' for n in range(4)), "log.jsonl")
    assert pulse.History.read(path, episode="case").index["case"].tolist() == [str(3 * 10**19 + n) for n in range(4)]


@pytest.mark.parametrize(
    "keys", [["09", "10"], ["1", "2"], ["a/b", "x y=z"], [1, 10], ["a", None], ["NULL", "a"], [True, False]]
)
def test_folders_keep_their_values(tmp_path, keys):
    pd.DataFrame({"t": [0, 1], "y": 1, "key": keys}).to_parquet(tmp_path / "log", partition_cols=["key"])
    assert values(pulse.History.read(tmp_path / "log", time="t"))["key"] == keys


def test_what_a_frame_may_not_hold_a_file_may_not(write, tmp_path):
    pq.write_table(pa.table([[1], [2]], ["a", "a"]), tmp_path / "twice.parquet")
    for path in (write("a,a \n1,2\n"), tmp_path / "twice.parquet"):
        with pytest.raises(ValueError, match="Two columns are called 'a'"):
            pulse.History.read(path)
    nested = pd.DataFrame({"tags": [[1], [1, 2]], "case": ["x", None]})
    for suffix in ("jsonl", "parquet"):
        path = saved(nested, tmp_path / f"nested.{suffix}")
        with pytest.raises(ValueError, match="'tags' holds lists"):
            pulse.History.read(path)
        with pytest.raises(ValueError, match="'case' has no value in data row 2"):
            pulse.History.read(path, episode="case", text=["tags"])


@pytest.mark.parametrize(
    ("learned", "later", "is_cause"),
    [
        (["10", "20", "30"], ["10", "007", "20", "010", "n/a"], [1, 0, 0, 0, 0]),
        (["10", "007", "30"], ["10", "7", "30"], [1, 0, 0]),
        (["1.10", "1.1", "1.2"], ["1.10", "1.2"], [1, 0]),
        (["1.1", "1.10", "1.2"], ["1.10", "1.2"], [0, 0]),
        (["NA", "EU", "1"], ["NA", "1"], [1, 0]),
        (["TRUE", "FALSE", "unsure"], ["TRUE", "FALSE"], [1, 0]),
        (["TRUE", "FALSE"], ["TRUE", "unsure", "FALSE"], [1, 0, 0]),
        (["1.5", "1000.0"], ["01.5", "1e3"], [1, 0]),
        (["0 days 00:00:05", "0 days 00:01:00"], ["0 days 00:00:05", "0 days 00:01:00"], [1, 0]),
        (["0.5", "1.5"], ["0.50", "x", "y", "z", "1.5"], [1, 0, 0, 0, 0]),
    ],
)
def test_a_file_at_prediction_takes_the_models_types(write, run_pulse, learned, later, is_cause):
    model = fitted(pulse.History.read(write(planted(learned).to_csv(index=False))))
    path = write("a,y\n" + "".join(f"{word},0\n" for word in [*later, later[-1], later[-1]]), "later.csv")
    model.save("model")
    printed = pd.read_csv(io.StringIO(run_pulse("predict", "model", str(path))[1])).iloc[:, -1]
    histories = [pulse.History.read(path, in_memory=where) for where in (True, False)]
    path.unlink()
    for chances in (printed, *(model.predict_proba(history)[:, 1] for history in histories)):
        assert list(chances[2:] > 0.5) == is_cause


@pytest.mark.parametrize("words", [["a  ", "b  ", "c  ", "d  "], [b"a", b"b", b"c", b"d"]])
def test_a_model_of_plain_labels_reads_padded_ones_and_bytes(tmp_path, words):
    padded = saved(planted(words), tmp_path / "log.parquet")
    model = fitted(pulse.History(planted()))
    np.testing.assert_array_equal(model.predict_proba(pulse.History.read(padded)), model.predict_proba(planted()))
