import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

QUICK = ["--selector", "f-test", "--size", "1", "--folds", "2"]


@pytest.fixture
def files(run_swar):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((80, 3)).round(3), columns=["a", "b", "c"])
    frame.assign(sold=np.where(frame["a"] > 0, "yes", "no"), same=1).to_csv("=shops.csv", index=False)
    pay = frame["b"].mask(frame.index == 0)
    frame.assign(pay=pay, person=np.arange(80) // 8).to_csv("wages.csv", index=False, sep=";")
    return ["=shops.csv", "wages.csv", "--target", "sold", "--target", "PAY"]


@pytest.mark.no_cover
def test_tables_each_have_their_target_and_groups(run_swar, files):
    outputs = ["--out", "r.csv", "--plot", "r.png", "--resume", "kept"]
    status, out, err = run_swar("compare", *files, *QUICK, "--groups", "person", *outputs)
    assert status == 0
    assert "=shops.csv: AUC for sold, on 80 rows." in out
    assert "wages.csv: R² for pay, on 79 rows, grouped by person." in out
    assert re.search(r"f-test +1 +1 +1\.000 +1\.000 +\d\.\d\d +1\.00", out)
    assert "Rows of wages.csv with no target: 1" in err
    written = pd.read_csv("r.csv")
    assert list(written["table"].unique()) == ["'=shops.csv", "wages.csv"]
    assert Path("r.png").read_bytes().startswith(b"\x89PNG")

    _, out, err = run_swar("compare", *files, *QUICK, "--groups", "person", "--resume", "kept", "--json")
    rows = json.loads(out)["results"]
    assert err.count("trials done") == 1
    assert [row["score"] for row in rows] == pytest.approx(written["score"].tolist())
    assert (rows[0]["size"], rows[2]["size"], rows[0]["error"]) == (None, 1, None)


@pytest.mark.parametrize("name", ["mutual-info", "forest", "rfe"])
@pytest.mark.no_cover
def test_built_in_selectors_suit_both_tasks(run_swar, files, name):
    _, out, _ = run_swar("compare", *files, "--selector", name, "--size", "1", "--folds", "2", "--json")
    assert all(row["score"] > 0.9 for row in json.loads(out)["results"] if row["selector"] == name)


@pytest.mark.filterwarnings("always:.* failed on")
def test_own_selectors_come_from_a_module_and_may_fail(run_swar, files, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("own_selectors.py").write_text(
        "from sklearn.feature_selection import *\ngood = SelectKBest(k=2)\ndef bad(): return SelectKBest(chi2, k=1)"
    )
    own = ["--selector", "own_selectors:good", "--selector", "own_selectors:bad"]
    status, out, err = run_swar("compare", "=shops.csv", "--target", "sold", *own, "--size", "own", "--folds", "2")
    assert status == 0
    assert re.search(r"own_selectors:good +own +2 ", out) and re.search(r"own_selectors:bad +own +failed", out)
    assert "Warning: 'own_selectors:bad' failed on '=shops.csv'. ValueError" in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "a"], "once for each table: that is 2, not 3"),
        (["--groups", "nobody"], "No table has a column 'nobody'"),
        (["--groups", "person", "--groups", "a"], "wages.csv: --groups names 'person', 'a'"),
        (["--groups", "sold"], "only one of the target"),
        (["--groups", "same"], "fewer groups (1) than folds (5)"),
        (["--size", "10,50"], "Repeat it for several"),
        (["--selector", "best"], "no selector 'best'"),
        (["--selector", "no_such_module:x"], "Cannot load the selector"),
        (["--selector", "math:pi"], "Give a scikit-learn estimator"),
        (["--scoring", "best"], "not a valid scoring"),
        (["--out", "wages.csv"], "would replace another file"),
        (["--resume", "wages.csv"], "it is a file"),
    ],
)
def test_a_mistake_is_one_line(run_swar, files, monkeypatch, options, message):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    status, out, err = run_swar("compare", *files, *options)
    assert (status, out) == (1, "")
    assert message in err.splitlines()[-1]
