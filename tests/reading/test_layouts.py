"""Text files and workbooks, as people save them."""

import bz2
import gc
import gzip
import json
import pickle
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pulse
from pulse._data.history import source_of
from swar._io import delimited, pieces, records
from tests.reading.logs import fitted, planted, values

TABLE = planted(n_rows=40).assign(load=np.arange(40) * 37.25 + 900, note=["café, noir", "tea"] * 20)
CSV = TABLE.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)
EUROPEAN = TABLE.to_csv(index=False, sep=";", decimal=",")
CLEAN = TABLE.to_dict("list")
FORMS = {
    "title": "Plant report\n" + CSV,
    "padded title": "Plant report,,,\n,,,\n" + CSV,
    "title wider than the table": "Report, north plant, line 2, March, draft\n\n" + CSV,
    "titles with commas above semicolons": "Report, March\nNorth, line 2\n" + EUROPEAN,
    "details": "Exported,2024-03-08,,\nBy,the night shift,,\n\n" + CSV,
    "group names": "Events,,Readings,\n" + CSV,
    "comments": "# units: kg, m, s, A\n" * 30 + CSV,
    "comment among the rows": f"{HEADER}\n# restarted\n{BODY}# end\n",
    "sep line": "sep=,\r\n" + CSV,
    "sep line with an odd separator": "\ufeffsep=~\n" + TABLE.to_csv(index=False, sep="~"),
    "decimal commas": EUROPEAN,
    "decimal commas with tabs": TABLE.to_csv(index=False, sep="\t", decimal=","),
    "decimal commas in quotes": TABLE.assign(load=TABLE["load"].map("{:.2f}".format).str.replace(".", ",")).to_csv(
        index=False
    ),
    "thousands commas": TABLE.to_csv(index=False, float_format="{:,.2f}".format),
    "thousands points": TABLE.to_csv(
        index=False, sep=";", float_format=lambda x: f"{x:_.2f}".replace(".", ",").replace("_", ".")
    ),
    "thousands spaces": TABLE.to_csv(
        index=False, sep=";", float_format=lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "\u00a0")
    ),
    "mixed line ends": CSV.replace("\n", "\r\n", 9).replace("tea\n", "tea\r", 3),
    "old line ends": CSV.replace("\n", "\r"),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "trailing separator in the header": f"{HEADER},\n{BODY}",
    "trailing separators in the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separators in some rows": CSV.replace("tea\n", "tea,\n", 4),
    "spaces before quotes": CSV.replace(',"', ', "'),
    "index of a frame": TABLE.to_csv(),
    "empty rows at the ends": f"{HEADER}\n,,,\n{BODY},,,\n,,,\n",
}


@pytest.fixture(params=[2**23, 100], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", request.param)
    monkeypatch.setattr(records, "BLOCK_CHARACTERS", request.param)


@pytest.mark.parametrize("form", FORMS)
def test_no_option_is_needed(write, blocks, form):
    assert values(pulse.History.read(write(FORMS[form]))) == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Exported,2024-03-08\na,y\nx,1\nz,0\n", {"a": ["x", "z"], "y": [1, 0]}),
        ("0,1,2\n0,1,2\n7,8,9\n", {"0": [0, 7], "1": [1, 8], "2": [2, 9]}),
        ("Sales,,\nshop,2023,2024\nx,1,2\n", {"shop": ["x"], "2023": [1], "2024": [2]}),
        ("#,name,y\n1,x,0\n2,z,1\n", {"#": [1, 2], "name": ["x", "z"], "y": [0, 1]}),
        ("a,,y\nx,1,0\nz,2,1\n", {"a": ["x", "z"], "column1": [1, 2], "y": [0, 1]}),
        ("a,b,y\nx,,\nz,,\n", {"a": ["x", "z"], "b": [None, None], "y": [None, None]}),
        ("n;m\n1\u00a0200;1'200\n3;3\n", {"n": [1200, 3], "m": [1200, 3]}),
        ("load\n1,5\n2,25\n", {"load": [1.5, 2.25]}),
        ("# load\nload\n1\n2\n", {"load": [1, 2]}),
        ("n;x\n1.25;0,5\n12;1,250\n", {"n": [1.25, 12], "x": [0.5, 1.25]}),
        ("ip;x\n192.168.100.101;0,5\n", {"ip": ["192.168.100.101"], "x": [0.5]}),
        ("Temp, C;Load, kW\n20,5;3,25\n21,5;4,75\n", {"Temp, C": [20.5, 21.5], "Load, kW": [3.25, 4.75]}),
        ("a,tags\n1,x;y;w\n2,x;z;w\n", {"a": [1, 2], "tags": ["x;y;w", "x;z;w"]}),
        (",0\n0,x\n1,z\n2,w\n", {"0": ["x", "z", "w"]}),
        ("land,2023\nx,1\nz,n/a\nw,3\nv,4\n", {"land": list("xzwv"), "2023": [1, None, 3, 4]}),
        (
            "user,n,\nann,1,\nbob,n/a,off\ncy,3,\ndi,4,\n",
            {"user": ["ann", "bob", "cy", "di"], "n": [1, None, 3, 4], "column2": [None, "off", None, None]},
        ),
        ("x,,y\na,p,u\nb,q,v\nc,r,u\n", {"x": list("abc"), "column1": list("pqr"), "y": list("uvu")}),
        ("#id,a,y\nc0,a,NA\nc1,b,1\nc2,b,0\n", {"#id": ["c0", "c1", "c2"], "a": list("abb"), "y": [None, 1, 0]}),
        ("Report, March\n\nuser,event\n" + "ann,on\n" * 4, {"user": ["ann"] * 4, "event": ["on"] * 4}),
        ('a,y\nDOM\\ann,1\necho \\"hi\\",0\n"ab" ,1\n', {"a": ["DOM\\ann", 'echo \\"hi\\"', "ab"], "y": [1, 0, 1]}),
        ("n;x\n1.234;a\n12;b\n", {"n": [1.234, 12], "x": ["a", "b"]}),
        ('a,y\n"two\nlines",1\n"5"" nail",0\n3" nail,1\n', {"a": ["two\nlines", '5" nail', '3" nail'], "y": [1, 0, 1]}),
        ('a,y\n"say \\"no\\"",1\n', {"a": ['say "no"'], "y": [1]}),
        ('a,y\n"C:\\",1\n"D:\\logs",0\n', {"a": ["C:\\", "D:\\logs"], "y": [1, 0]}),
    ],
)
def test_small_tables_that_could_mislead(write, text, expected):
    assert values(pulse.History.read(write(text))) == expected


@pytest.mark.parametrize("word", ["NA", "n/a", "N/A", "NULL", "None", "nan", "-", "?", ".", "#N/A", "#DIV/0!", r"\N"])
def test_words_for_no_value_count_only_among_numbers(write, word):
    found = values(pulse.History.read(write(f"n,x,flag,land\n1,1.5,true,DE\n{word},{word},{word},{word}\n")))
    assert found == {"n": [1, None], "x": [1.5, None], "flag": [True, None], "land": ["DE", word]}


@pytest.mark.parametrize(
    ("text", "message", "remedy", "expected"),
    [
        ("n;a\n1,234;x\n12;z\n", "'1,234', whose ',' could.*--decimal", {"decimal": ","}, [1.234, 12]),
        ("n;x\n1.234;0,5\n12;1,25\n", "'1.234', whose '.' could.*--decimal", {"decimal": ","}, [1234, 12]),
        ('n,a\n"1,2",x\n"3",z\n', "'1,2'.*--decimal.*--text", {"text": ["n"]}, ["1,2", "3"]),
        ("n;a\n1,5;x\n2.5;z\n", "one decimal mark", {"text": ["n"]}, ["1,5", "2.5"]),
        ("north,south,east\nn,a,b\n1,x,2\n", "no column 'n'.*--skip", {"skip": 1}, [1]),
    ],
)
def test_ambiguity_names_its_option(write, text, message, remedy, expected):
    with pytest.raises(ValueError, match=message):
        pulse.History.read(write(text), ["n"])
    assert values(pulse.History.read(write(text), ["n"], **remedy)) == {"n": expected}


@pytest.mark.parametrize(
    ("last_rows", "message"),
    [
        ("a,1,2.5,x,more\n", "Line 42 .* 5 cells"),
        ("#30,1\n", "Line 42 .* 2 cells"),
        ('a,1,2.5,"open\nb,0,1.5,x\n', "Line 42 .* quote"),
        ('a,1,2.5,"open\n', "Line 42 .* quote"),
        ('a,1,2.5,"3 inch\nb,0,1.5,"5 inch\n', "Line 42 .* quote"),
    ],
)
def test_no_row_is_lost_in_silence(write, blocks, last_rows, message):
    with pytest.raises(ValueError, match=message):
        pulse.History.read(write(CSV + last_rows))


@pytest.mark.parametrize("encoding", ["cp1252", "Windows-1252", "mac_roman", "utf-16-be", "utf-32", "gb18030", "cp500"])
@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_any_encoding_that_python_knows(write, name, encoding):
    text = CSV if name == "log.csv" else TABLE.to_json(orient="records", lines=True, force_ascii=False)
    assert values(pulse.History.read(write(text, name, encoding), encoding=encoding)) == CLEAN


def test_signs_that_windows_has_and_latin_1_lacks(write):
    notes = ["€ refund", "“late” — again", "Škoda™"]
    path = write("\n".join(["note", *notes]), "log.csv", "cp1252")
    assert values(pulse.History.read(path, encoding="cp1252")) == {"note": notes}


@pytest.mark.parametrize("start", [b"MATLAB 5.0 MAT-file\x00\x01IM\n", b"\x89HDF\r\n\x1a\n"])
def test_a_binary_file_is_told_the_known_formats(tmp_path, start):
    path = tmp_path / "log.mat"
    path.write_bytes(start)
    with pytest.raises(ValueError, match="may not be a table in a known format: CSV"):
        pulse.History.read(path)


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_named(write, encoding):
    with pytest.raises(ValueError, match=f"--encoding.*{encoding}"):
        pulse.History.read(write(CSV), encoding=encoding)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "zst"])
def test_compressed_text_is_read_whole_or_refused(tmp_path, suffix):
    compress = {"gz": gzip.compress, "bz2": bz2.compress, "zst": lambda data: pa.compress(data, "zstd", True)}[suffix]
    path = tmp_path / f"log.csv.{suffix}"
    path.write_bytes(compress(CSV.encode()))
    assert values(pulse.History.read(path)) == CLEAN
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="Cannot read"):
        pulse.History.read(path)


@pytest.mark.parametrize("options", [{"lines": True}, {}, {"indent": 1}])
def test_json_as_lines_or_as_an_array(write, blocks, options):
    text = "\ufeff" + TABLE.to_json(orient="records", **options)
    assert values(pulse.History.read(write(text, "log.json"))) == CLEAN


@pytest.mark.parametrize("line", ['{"a": "x", "y": ', "a,y", "3"])
def test_a_broken_line_of_json_is_named(write, blocks, line):
    with pytest.raises(ValueError, match="Line 31 "):
        pulse.History.read(write('{"a": "x"}\n' * 30 + line + '\n{"a": "z"}\n' * 30, "log.jsonl"))


def test_a_workbook_with_a_title_and_other_sheets(tmp_path):
    times = pd.date_range("2024-01-01 22:00", periods=40, freq="h")
    table = TABLE.assign(code=["10", "007"] * 20, day=times.date, hour=times.time)
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="Blank")
        pd.DataFrame({"Author": ["Date", "Table"]}).to_excel(book, sheet_name="Cover", index=False)
        table.to_excel(book, sheet_name="Log", index=False, startrow=2, startcol=1)
        book.sheets["Log"]["A1"] = "Plant report"
        pd.DataFrame({"n": [1, "n/a"]}).to_excel(book, sheet_name="Notes", index=False)
    with pytest.warns(UserWarning, match="'Cover', 'Log', 'Notes'. 'Log' is read.*--sheet"):
        history = pulse.History.read(tmp_path / "log.xlsx", time=("day", "hour"))
    assert values(history) == CLEAN | {"code": ["10", "007"] * 20}
    assert history.index["day"].tolist() == list(times)
    assert values(pulse.History.read(tmp_path / "log.xlsx", sheet="Notes")) == {"n": [1, None]}
    with pytest.raises(ValueError, match="no sheet 'Data'"):
        pulse.History.read(tmp_path / "log.xlsx", sheet="Data")


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_text_beyond_memory_is_judged_on_all_its_rows(write, tmp_path, monkeypatch, name):
    times = pd.date_range("2024-01-01", periods=600, freq="h").strftime("%d/%m/%Y %H:%M")
    frame = planted().assign(t=times, late=[1] * 599 + [1.5], code=["7"] * 599 + ["007"]).astype({"late": object})
    frame.loc[:598, "late"] = 1
    frame = pd.concat([frame[:200][::-1], frame[200:]])
    path = write(
        frame.to_csv(index=False) if "csv" in name else "\n".join(map(json.dumps, frame.to_dict("records"))), name
    )
    in_memory = pulse.History.read(path, time="t")

    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.setattr("pulse._data.chunk.SHARD_STEPS", 16)
    monkeypatch.setattr(pieces, "MAX_BYTES_IN_MEMORY", 2_000)
    for module in (delimited, records):
        monkeypatch.setattr(module, "BLOCK_CHARACTERS", 4_000)
    on_disk = pulse.History.read(path, time="t")
    assert not source_of(on_disk).in_memory
    assert values(on_disk) == values(in_memory)
    assert on_disk.index.equals(in_memory.index)
    assert fitted(on_disk).rules()["rule"].tolist() == fitted(in_memory).rules()["rule"].tolist() != []
    assert any((tmp_path / "scratch").iterdir())
    del on_disk
    gc.collect()
    assert not any((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("decimal", [".", ","])
def test_a_workbooks_numbers_beside_decimal_commas_in_text(tmp_path, decimal):
    pd.DataFrame({"x": [1.234, 2.345], "mixed": [0.125, "0,5"]}).to_excel(tmp_path / "log.xlsx", index=False)
    history = pulse.History.read(tmp_path / "log.xlsx", decimal=decimal)
    assert values(history) == {"x": [1.234, 2.345], "mixed": [0.125, 0.5]}


@pytest.mark.parametrize("in_memory", [True, False])
def test_one_of_several_tables_may_have_no_rows(write, in_memory):
    paths = [write("case,t,failure\n", "failures.csv"), write("case,t,a\n7,2024-01-01,x\n")]
    history = pulse.History.read(paths, episode="case", time="t", in_memory=in_memory)
    assert values(history) == {"failure": [None], "a": ["x"]}


def test_a_history_outlives_its_file_and_a_pickle(write):
    path = write(CSV)
    history = pickle.loads(pickle.dumps(pulse.History.read(path)))
    path.unlink()
    assert values(history) == CLEAN
