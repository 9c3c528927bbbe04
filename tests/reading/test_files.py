import errno
import gzip
import os

import duckdb
import pandas as pd
import pytest

import pulse
from swar._io.atomic import replacing
from swar._io.csv_output import write_csv
from swar._io.opening import open_table

CLEAN = (
    "case,time,event,dose\nNA,2024-03-13 09:05:00,café,1.5\n007,2024-03-01 08:00:00,NA,\nNA,2024-03-02 09:00:00,b,20\n"
)


def read_table(path, text=(), missing=()):
    table = open_table(path)
    return table.load(table.names, text, missing).frame()


def contents(path, **options):
    history = pulse.History.read(path, episode="case", time="time", **options)
    basis = pulse.Basis(history, 1, given=list(history.kinds))
    return (
        history.index.astype(str).to_numpy().tolist(),
        list(basis),
        basis.evaluate([c] for c in basis).toarray().tolist(),
    )


def test_the_clean_file_keeps_na_and_leading_zeros_as_text(write):
    index, basis, _ = contents(write(CLEAN))
    assert [case for case, _ in index] == ["NA", "007", "NA"]
    assert [value for channel, lag, value in basis if lag == 0 and channel != "case"] == ["NA", "b", "café", 1.5, 20]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n  \n"),
        CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.rstrip(),
        CLEAN.replace("é", "e\u0301"),
        "\ufeff" + CLEAN,
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
        CLEAN.replace("2024-03-", "2024/03/"),
        CLEAN.replace(" 0", "T0").replace(":00,", ":00Z,"),
        CLEAN.replace("2024-03-13", "13.03.2024")
        .replace("2024-03-01", "01.03.2024")
        .replace("2024-03-02", "02.03.2024"),
        CLEAN.replace("2024-03-13", "3/13/2024").replace("2024-03-01", "3/1/2024").replace("2024-03-02", "3/2/2024"),
        CLEAN.replace("2024-03-13", "13 Mar 2024")
        .replace("2024-03-01", "1 Mar 2024")
        .replace("2024-03-02", "2 Mar 2024"),
    ],
)
def test_files_as_people_save_them_read_as_the_clean_one(write, text):
    assert contents(write(text, "other.csv")) == contents(write(CLEAN))


@pytest.mark.parametrize(
    ("text", "encoding", "message", "remedy"),
    [
        (CLEAN, "latin-1", "--encoding", {"encoding": "latin-1"}),
        (CLEAN, "utf-16", "--encoding", {"encoding": "utf-16"}),
    ],
)
def test_other_files_name_the_option_that_mends_them(write, text, encoding, message, remedy):
    path = write(text, "other.csv", encoding)
    with pytest.raises(ValueError, match=message):
        contents(path)
    assert contents(path, **remedy) == contents(write(CLEAN))


@pytest.mark.parametrize(
    ("name", "kind"), [("log.parquet", "parquet"), ("log.jsonl", "json"), ("log.tsv", "csv, delimiter '\t'")]
)
def test_other_formats_read_as_csv(write, tmp_path, name, kind):
    duckdb.connect().execute(f"COPY (FROM read_csv('{write(CLEAN)}')) TO '{tmp_path / name}' (FORMAT {kind})")
    assert contents(tmp_path / name) == contents(write(CLEAN))


def test_compressed_files_and_odd_names_work(write, tmp_path):
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    write("other,columns\n1,2\n", "it's 1.csv")
    assert contents(tmp_path / "log.csv.gz") == contents(write(CLEAN, "it's [1].csv")) == contents(write(CLEAN))


def test_names_match_in_any_case_or_the_columns_are_listed(write):
    path = write(CLEAN.replace("dose", '"dose""; DROP TABLE x"'))
    history = pulse.History.read(path, ["EVENT", 'Dose"; drop table x'], episode=" Case")
    assert (history.episode, list(history.kinds)) == ("case", ["event", 'dose"; DROP TABLE x'])
    with pytest.raises(ValueError, match=r"no column 'evnt'\. The columns are 'case', 'time', 'event'"):
        pulse.History.read(path, ["evnt"])


def test_a_stray_word_far_down_is_named(write):
    path = write("n,t\n" + "1,2024-01-01\n" * 50_000 + "oops,later\n")
    with pytest.raises(ValueError, match="'n' holds numbers, but also 'oops'"):
        pulse.History.read(path)
    with pytest.raises(ValueError, match="'t' holds 'later'"):
        pulse.History.read(path, time="t", text=["n"])
    assert read_table(path, missing=["oops"])["n"].isna().sum() == 1


def test_a_stray_word_in_json_is_named(write):
    with pytest.raises(ValueError, match="'n' holds numbers, but also 'oops'"):
        read_table(write('{"n": 1}\n' * 9 + '{"n": "oops"}\n', "log.jsonl"))


def test_a_late_fraction_is_not_rounded(write):
    assert read_table(write("n,m\n" + "1,1\n" * 50_000 + "1.5,1\n"))["n"].iloc[-1] == 1.5


def test_words_and_codes_stay_as_written(write):
    frame = read_table(
        write("answer,code,flag,big\nyes,007,TRUE,12345678901234567890123\nno,7,false,12345678901234567890124\n")
    )
    assert frame.iloc[1].tolist() == ["no", "7", False, "12345678901234567890124"]


def test_an_ambiguous_date_is_not_guessed(write):
    path = write("t,e\n01/02/2024,a\n02/01/2024,b\n")
    with pytest.raises(ValueError, match="'01/02/2024', which could be day or month first"):
        pulse.History.read(path, time="t")
    assert pulse.History.read(path, time="t", time_format="%d/%m/%Y").index["t"].dt.month.tolist() == [2, 1]


def test_empty_cells_between_rows_are_a_step_when_nothing_else_orders_them(write):
    with pytest.warns(UserWarning, match="1 rows of empty cells"):
        assert len(pulse.History.read(write("a,b\n1,2\n,\n3,4\n,\n"))) == 3
    assert len(pulse.History.read(write("a\nx\n\ny\n"))) == 2


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "log.csv", "is empty"),
        ("a,b\n", "log.csv", "no rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "log.csv", "Line 3"),
        ("a,b\n1,2\n3,4\n5", "log.csv", "Line 4"),
        ("junk", "log.parquet", "Cannot read"),
        ("junk", "log.xlsx", "as a workbook"),
    ],
)
def test_broken_files_are_refused(write, text, name, message):
    with pytest.raises(ValueError, match=message):
        pulse.History.read(write(text, name))


def test_written_text_is_no_formula(tmp_path):
    write_csv(pd.DataFrame({"=name": ["=1+1", "@x", "plain"], "n": [-1, 2, 3]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == ["'=name,n", "'=1+1,-1", "'@x,2", "plain,3"]


def test_a_failed_write_names_the_file_and_keeps_the_old_one(write, tmp_path):
    path = write("old")
    with pytest.raises(OSError, match=r"Cannot write .*log\.csv: No space"), replacing(path) as scratch:
        scratch.write_text("new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_writing_replaces_no_link_and_no_pipe(write, tmp_path):
    (tmp_path / "link").symlink_to(write("old"))
    write_csv(pd.DataFrame({"n": [1]}), tmp_path / "link")
    assert (tmp_path / "log.csv").read_text() == "n\n1\n"
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="a device or a pipe"):
        write_csv(pd.DataFrame({"n": [1]}), tmp_path / "pipe")


def test_json_dates_are_not_guessed(write):
    path = write('{"t": "01-02-24", "e": 1}\n{"t": "02-01-24", "e": 2}\n', "log.jsonl")
    with pytest.raises(ValueError, match=r"'01-02-24'.*--time-format"):
        pulse.History.read(path, time="t")
    with pytest.raises(ValueError, match="names a field twice"):
        pulse.History.read(path, time="t", time_format="%m-%m-%y")
    times = pulse.History.read(path, time="t", time_format="%m-%d-%y").index["t"]
    assert times.astype(str).tolist() == ["2024-01-02", "2024-02-01"]


def test_json_keys_may_vary_and_its_strings_stay_text(write):
    lines = [f'{{"version": "{version}", "k{n}": 1}}\n' for n, version in enumerate(["1.1", "1.10"] * 125)]
    frame = read_table(write("".join(lines), "log.jsonl"))
    assert (frame.shape, frame["version"][:2].tolist()) == ((250, 251), ["1.1", "1.10"])


def test_a_typeset_minus_is_a_minus(write):
    assert read_table(write("n,m\n−1.5,−2\n2.5,3\n")).to_dict("list") == {"n": [-1.5, 2.5], "m": [-2, 3]}


@pytest.mark.parametrize("spelling", ["({}.5)", "{}.5-", "${}", "{} €", "{}%", "{}.5 kg"])
def test_formatted_amounts_are_not_taken_for_labels(write, spelling):
    path = write("n;m\n" + "".join(f"{spelling.format(n)};1\n" for n in range(30)))
    with pytest.raises(ValueError, match=r"'n' holds '.*0.*'\. Save it as plain numbers"):
        read_table(path)
    assert read_table(path, text=["n"])["n"][1] == spelling.format(1)


def test_a_few_doses_are_labels(write):
    assert read_table(write("dose,m\n5 mg,1\n10 mg,1\n"))["dose"].tolist() == ["5 mg", "10 mg"]
