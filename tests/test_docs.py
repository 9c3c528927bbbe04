"""Runs the manual. A page's blocks run in order, in one namespace and one folder.

A comment after `print(...)` is what it prints. In a console block, the lines below a command are what it prints, but
for "…", spacing and the numbers, which vary a little between processors. `sh` blocks install things, and are not run.
"""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import pulse
import swar
from pulse._cli.demo import pump_log
from tests.pulse.logs import local_cluster, write_parquet

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
SCHEDULER = "tcp://127.0.0.1:8786"


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def write_files(text):
    """Those that the page reads."""
    if "events.csv" in text:
        pump_log().to_csv("events.csv", index=False)
    if "orders.csv" in text:
        rng = np.random.default_rng(0)
        columns = ["distance", "hours to next flight", "items", "price", "payment"]
        orders = pd.DataFrame(rng.random((1_500, 5)), columns=columns).assign(mode=rng.choice(["road", "air"], 1_500))
        travel = np.where(orders["mode"] == "road", orders["distance"], orders["hours to next flight"])
        orders.assign(hours=travel + orders["items"] + rng.normal(0, 0.05, 1_500)).to_csv("orders.csv", index=False)
    if "logs/" in text:
        Path("logs").mkdir()
        write_parquet(pulse.datasets.planted_log(20_000, channels=4, rules=3).columns(), Path("logs/part-0.parquet"))


def wording(text):
    return sorted(re.findall(r"[^\W\d_]+", text))


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page)))
def test_a_pages_code_runs_and_prints_what_it_says(page, run_pulse, run_swar, capsys, request, tmp_path):
    write_files(PAGES[page])
    namespace, address = {"__name__": "page"}, SCHEDULER
    if SCHEDULER in PAGES[page]:
        request.addfinalizer((cluster := local_cluster(tmp_path, n_workers=1, processes=False)).close)
        address = cluster.scheduler_address
    for language, block in blocks(page):
        assert language in ("python", "console", "sh")
        code = block.replace(SCHEDULER, address)
        if language == "python":
            with torch.random.fork_rng([]):
                exec(code, namespace)
            printed = capsys.readouterr().out.splitlines()
            assert set(re.findall(r"print\(.*\)  # (.*)", code)) <= set(printed)
        for command, shown in re.findall(r"^\$ (.*)\n([^$]*)", code * (language == "console"), re.MULTILINE):
            program, *arguments = shlex.split(command)
            status, out, err = {"pulse": run_pulse, "swar": run_swar}[program](*arguments)
            assert status == 0, err
            assert [
                line for line in shown.splitlines() if wording(line) not in [[], *map(wording, out.splitlines())]
            ] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    assert page == "README.md" or f"({page})" in PAGES["README.md"]


@pytest.mark.parametrize("package", [pulse, swar])
def test_the_api_page_lists_the_public_names(package):
    section = PAGES["docs/api.md"].split(f"## `{package.__name__}`")[1].split("\n## ")[0]
    first_cells = "".join(re.findall(r"^\| (.*?) \|", section, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(package.__all__)
