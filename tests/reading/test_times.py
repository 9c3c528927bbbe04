"""Times in the usual spellings, in two columns or an index, and on local days."""

import datetime

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import pulse
from tests.reading.logs import fitted, planted

HOURS = pd.date_range("2024-04-28", periods=120, freq="7h")


def times_of(words, **options):
    return pulse.History({"t": list(words), "a": np.zeros(len(words))}, time="t", **options).index["t"].tolist()


@pytest.mark.parametrize(
    "spelling",
    [
        "%m/%d/%Y %I:%M:%S %p",
        "%-m/%-d/%y %-I:%M%P",
        "%d/%m/%y %H:%M",
        "%d.%m.%Y, %H:%M:%S,%f",
        "%d.%m.%Y %H.%M.%S",
        "%Y%m%d %H%M%S",
        "%m/%d/%Y %I:%M\u202f%p",
        "%d/%m/%Y %H:%M:%S.%f000",
        "%Y/%m/%d %I %p",
        "%Y-%m-%d %H:%M:%S.%f0",
        "%Y%m%dT%H%M%S",
        "%Y%m%d %H:%M",
        "%d-%^b-%y %H:%M",
        "%B %-d, %Y at %-I:%M %p",
        "%A, %d %B %Y %H:%M",
        "%a %b %e %H:%M:%S UTC %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%H:%M %d/%m/%Y",
        "%H:%M %d %b %Y",
        "%H:%M %b %d %Y",
        "%Y-%m-%d %H:%M SGT",
    ],
)
def test_usual_spellings_need_no_option(spelling):
    assert times_of([time.to_pydatetime().strftime(spelling) for time in HOURS]) == list(HOURS)


def test_spellings_that_strptime_lacks():
    assert times_of(["22 Sept 2024 1:00 p.m.", "22 Oct 2024 1:00 a.m."]) == [
        pd.Timestamp("2024-09-22 13:00"),
        pd.Timestamp("2024-10-22 01:00"),
    ]


def test_a_summers_file_and_a_winters_share_their_local_days(write):
    paths = [
        write(f"t,a\n2024-{date} 23:30{offset},x\n", f"{date}.csv")
        for date, offset in (("07-01", "+02:00"), ("01-01", "+01:00"))
    ]
    days = pulse.History.read(paths, time="t", step="1D").index["t"]
    assert (str(days.iloc[0].date()), str(days.iloc[-1].date())) == ("2024-01-01", "2024-07-01")


@pytest.mark.parametrize("index", [pd.RangeIndex(240, 0, -2, name="t"), HOURS])
def test_parquet_keeps_an_index_that_is_a_range_or_has_no_name(tmp_path, index):
    planted()[:120].set_axis(index).to_parquet(tmp_path / "log.parquet")
    name = index.name or "index"
    for history in (
        pulse.History.read(tmp_path / "log.parquet", time=name),
        pulse.History(pq.read_table(tmp_path / "log.parquet"), time=name),
    ):
        assert (history.index[name].tolist(), list(history.kinds)) == (list(index), ["a", "y"])


def test_each_row_may_show_more_or_less():
    words = [
        "1/2/2024",
        "01/02/2024 10:00",
        "01/02/2024 10:00:01.5",
        "2024-02-03",
        "Feb 4th, 2024",
        "13/02/2024 1:00 PM",
    ]
    expected = [
        "2024-02-01",
        "2024-02-01 10:00",
        "2024-02-01 10:00:01.5",
        "2024-02-03",
        "2024-02-04",
        "2024-02-13 13:00",
    ]
    assert times_of(words) == list(map(pd.Timestamp, expected))


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S %Z", "%d.%m.%Y %H:%M %z", "%a %b %d %H:%M:%S %Z %Y"])
def test_zone_names_order_the_hour_that_comes_twice(zone, spelling):
    times = pd.date_range("2024-01-01", "2024-12-31", freq="150min", tz="UTC")
    assert times_of(times.tz_convert(zone).strftime(spelling)) == list(times.tz_localize(None))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["2024-06-01T10:00:00+02:00", "2024-06-01T10:05:00"], "offset"),
        (["2024-06-01 10:00", "2024-06-01 10:05 CEST"], "offset"),
        (["2024-06-01 10:00 IST", "2024-06-01 10:05 SGT"], "offset"),
        ([datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)], "offset"),
        (["13/01/2024", "01/13/2024"], "'01/13/2024', which is no time"),
        (["13/01/2024", "31/02/2024"], "'31/02/2024', which is no time"),
        (["13/01/2024", "infinity"], "'infinity', which is no time"),
        (["2024-01-13", "01/02/2024"], "day or month first"),
        (["24-01-20", "24-01-21"], "year or day first.*--time-format"),
        *(
            ([word], "--time-format")
            for word in ("Jan 20 13:00", "2024-01-22 下午1:00", "1/22/2024 1:00p", "1/22/2024 9.25")
        ),
    ],
)
def test_times_that_would_take_a_guess_are_refused(words, message):
    with pytest.raises(ValueError, match=message):
        times_of(words)


def test_local_times_of_one_table_are_not_taken_for_utc():
    tables = [{"t": [time], "x": [1]} for time in ("2024-03-04 10:00", "2024-03-04T10:30+01:00")]
    with pytest.raises(ValueError, match="Table 2 of 2 have an offset, but those in Table 1"):
        pulse.History(tables, time="t")


@pytest.mark.parametrize(
    ("date", "time"),
    [
        (HOURS.date, HOURS.time),
        (HOURS.normalize(), HOURS - HOURS.normalize()),
        (HOURS.strftime("%d/%m/%Y"), HOURS.strftime("%I:%M %p")),
    ],
)
def test_a_date_beside_a_time_of_day(tmp_path, date, time):
    frame = pd.DataFrame({"Date": date, "Time": time, "a": 1})[::-1]
    frame.to_csv(tmp_path / "log.csv", index=False)
    frame.to_parquet(tmp_path / "log.parquet")
    histories = [pulse.History(frame, time=["date", "time"])]
    for name, in_memory in (("log.csv", True), ("log.parquet", True), ("log.parquet", False)):
        histories.append(pulse.History.read(tmp_path / name, time=("Date", "Time"), in_memory=in_memory))
    for history in histories:
        assert (history.time, list(history.kinds)) == (("Date", "Time"), ["a"])
        assert history.index["Date"].tolist() == list(HOURS[::-1])


def test_a_saved_model_and_its_stream_know_both_columns(run_pulse):
    hours = pd.date_range("2024-01-01", periods=600, freq="h")
    frame = planted().assign(Date=hours.date, Time=hours.time)
    frame[::-1].to_csv("log.csv", index=False)
    keys = ["--time", "Date", "--time", "Time", "--step", "1h"]
    assert (
        "a = a (2 h earlier)"
        in run_pulse("discover", "log.csv", "--target", "y", "--horizon", "3", *keys, "--save", "m")[1]
    )
    assert run_pulse("predict", "m", "log.csv")[1].splitlines()[2].startswith("2024-01-01 01:00:00,")
    frame.assign(when=hours)[["when", "a", "y"]].to_csv("other.csv", index=False)
    assert (
        run_pulse("predict", "m", "other.csv", "--time", "when")[1].splitlines()[1:]
        == run_pulse("predict", "m", "log.csv")[1].splitlines()[1:]
    )
    assert run_pulse("forecast", "m", "other.csv", "--time", "when")[:2] == run_pulse("forecast", "m", "log.csv")[:2]
    model = pulse.load("m")
    stream = model.stream()
    for event in frame[:30].to_dict("records"):
        stream.update(event)
    assert list(stream.forecast().values()) == pytest.approx(model.forecast(frame[:30]).iloc[0].tolist())


def test_the_index_may_hold_the_episode_and_the_time(tmp_path):
    frame = planted().assign(case=np.arange(600) // 300, t=np.arange(600))
    expected = fitted(pulse.History(frame, "case", "t")).features_
    indexed = frame[::-1].set_index(["case", "t"])
    indexed.to_parquet(tmp_path / "log.parquet")
    assert fitted(pulse.History(indexed, "case", "t")).features_ == expected
    assert pulse.CRF("y", 3, episode="case", time="t").fit(indexed).features_ == expected
    assert fitted(pulse.History.read(tmp_path / "log.parquet", episode="case", time="t")).features_ == expected
    assert list(pulse.History.read(tmp_path / "log.parquet").kinds) == ["a", "y"]
    assert pulse.History(planted()[:120].set_axis(HOURS), time="index").index["index"].tolist() == list(HOURS)


@pytest.mark.parametrize("zone", ["Europe/London", "America/Los_Angeles"])
def test_a_clock_of_days_counts_local_days(tmp_path, zone):
    days = pd.date_range("2023-01-01", periods=600, freq="D")
    frame = planted().assign(t=days.tz_localize(zone))
    frame.to_csv(tmp_path / "log.csv", index=False)
    frame[::-1].to_parquet(tmp_path / "log.parquet")
    histories = [pulse.History(frame, time="t", step="1D"), pulse.History([frame, frame[["t"]]], time="t", step="1D")]
    for name, in_memory in (("log.csv", True), ("log.parquet", True), ("log.parquet", False)):
        histories.append(pulse.History.read(tmp_path / name, time="t", step="1D", in_memory=in_memory))
    for history in histories:
        assert history.index["t"].tolist() == list(days)

    fitted(histories[0]).save(tmp_path / "model")
    model = pulse.load(tmp_path / "model")
    late = pd.Timestamp("2023-07-01 23:30", tz=zone)
    assert model.forecast(frame, at=late.tz_convert("Asia/Tokyo")).equals(model.forecast(frame[frame["t"] <= late]))
    stream = model.stream()
    for time in pd.date_range("2023-10-28", "2023-11-06", freq="40min", tz="UTC"):  # the clocks go back
        stream.update({"t": time, "a": "b"})
    assert len(stream) == 1


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        (["2024-01-20 13:00:00", "2024-01-21 13:00:00", "n/a"], "time"),
        (["01/02/2024", "02/01/2024"], "time"),
        (["3 Mar 24", "4 Mar 24"], "time"),
        (["2024-01", "2024-02"], "symbol"),
        (["1234-56-78", "1234-56-79"], "symbol"),
        (["May", "June"], "symbol"),
    ],
)
def test_other_dates_are_no_symbols_unless_asked(words, kind):
    assert pulse.History({"closed": words}).kinds["closed"] == kind
    assert pulse.History({"closed": words}, kinds={"closed": "symbol"}).kinds["closed"] == "symbol"
