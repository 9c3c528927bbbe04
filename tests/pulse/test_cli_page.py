"""`pulse discover --report`."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.pulse.logs import write_parquet
from tests.pulse.plant_log import DAILY, DAY, DISCOVER, FAULT_SOON, START, plant_log, write_cases

TEST = ["--test-from", "2025-03-22"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = set()
        self.addresses = []
        self._pieces = []
        self.feed(html)
        self.text = " ".join("".join(self._pieces).split())
        self.risks = self.text.split("What to look at now")[1].split("How well it did")[0]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self._pieces.append(text)

    @property
    def n_pictures(self):
        return sum(address.startswith("data:image/") for address in self.addresses)


@pytest.fixture
def page_of(run_pulse):
    plant_log().to_csv("log.csv", index=False)

    def write(*arguments):
        status, _, err = run_pulse(*arguments, "--report", "page.html")
        assert status == 0, err
        return Page(Path("page.html").read_text(encoding="utf-8"))

    return write


def test_the_page_is_complete_and_keeps_users_text_as_text(page_of):
    label = r"<script>$\nope{$</script>{{7*7}}"
    log = plant_log().replace({"leak": label, "fault": "<b>fault"})
    log.assign(unit='"><iframe>' + log["unit"]).rename(columns={"event": "<u>"}).to_csv("log.csv", index=False)
    page = page_of(*DAILY, "--target", "<u>=<b>fault", "--within", "2D", *TEST)
    assert page.tags.isdisjoint({"script", "iframe", "b", "u", "link"})
    assert all(address.startswith(("#", "data:")) for address in page.addresses)
    assert page.n_pictures == 3
    assert all(words in page.risks for words in ('unit "><iframe>u', label, "alarm level of 50%"))
    assert all(words in page.text for words in ("would have warned of", "What matters", "no proof of cause", "log.csv"))


@pytest.mark.parametrize("options", [[], ["--l1", "0.002"], ["--l1", "9"]], ids=["evidence", "no evidence", "no rules"])
def test_a_page_without_a_test_or_a_span(page_of, options):
    page = page_of(*DAILY, "--target", "event=fault", *options)
    assert "event = fault in the next step of 1 d" in page.text
    assert "not tested on a later period" in page.text
    assert (page.n_pictures, "None" in page.risks) == (0, False)


@pytest.mark.parametrize(("outcome", "n_pictures"), [("end", 3), ("grade", 3), ("cost", 1)])
@pytest.mark.no_cover
def test_only_episodes_without_an_outcome_are_listed(page_of, outcome, n_pictures):
    page = page_of(*write_cases(outcome, n_open=4), "--test-from", "2025-07-01")
    assert set(re.findall(r"unit (\d+)", page.risks)) == {"296", "297", "298", "299"}
    assert page.n_pictures == n_pictures


def test_the_page_says_if_no_episode_is_left(page_of):
    assert "Nothing is left to forecast" in page_of(*write_cases("end")).risks


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_episodes_that_are_over_are_not_listed(page_of, suffix, monkeypatch):
    monkeypatch.setattr("pulse._data.files.MAX_CELLS_IN_MEMORY", 0)
    monkeypatch.setattr("pulse._data.chunk.SHARD_STEPS", 256)
    scrapped = pd.DataFrame({"unit": [f"u{n}" for n in range(2, 20)], "time": START + 120 * DAY, "event": "scrapped"})
    log = pd.concat([plant_log(), scrapped])
    log.to_csv("log.csv", index=False) if suffix == "csv" else write_parquet(log, Path("log.parquet"))
    page = page_of("discover", f"log.{suffix}", *FAULT_SOON[2:])
    assert set(re.findall(r"unit (u\d+)", page.risks)) == {"u0", "u1"}
    assert "Not listed: 18 episodes" in page.risks


def test_a_last_step_that_has_barely_begun_is_left_out(page_of):
    log = plant_log()
    log[log["time"] < "2025-04-20 05:00"].to_csv("log.csv", index=False)
    risks = page_of(*FAULT_SOON).risks
    assert "the time from 2025-04-20 00:00 to 2025-04-22 00:00" in risks
    assert "The log goes on to 2025-04-20 03:00" in risks


@pytest.mark.filterwarnings("default")
def test_the_page_has_the_fits_warnings(page_of):
    log = plant_log()
    log.assign(serial=np.char.add("s", np.arange(len(log)).astype(str))).to_csv("log.csv", index=False)
    assert "Column 'serial' is left out" in page_of(*FAULT_SOON).text


def test_rules_with_a_given_column_leave_no_list(page_of):
    assert "There is no list" in page_of(*DISCOVER, "--target", "load", "--given", "event").risks


def test_the_page_replaces_no_input(page_of, run_pulse):
    status, out, err = run_pulse(*FAULT_SOON, "--report", "log.csv")
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert "would replace" in err
