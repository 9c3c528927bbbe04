"""The selector beside LightGBM's gain, the lasso, the F-test, mRMR and Boruta, on seven public tables.

Five folds through swar.compare, at 10 and 50 columns and with no budget. Scores are AUC for two classes, accuracy for
more and R² for numbers, times 100. Finished folds are kept: after a change to the selector, give --redo swar.
"""

from functools import partial
from pathlib import Path

import pandas as pd
from scipy.io import loadmat
from sklearn.feature_selection import SelectKBest

import swar
from bench.common import parser_for, print_table
from bench.swar import rankings
from bench.swar.common import RESULTS, prepare

SIZES = [10, 50]
BORUTA_MAX_ITER = 10  # its first verdicts come in the eighth round
MATRICES = ["TOX-171", "PCMAC", "COIL20"]
TARGETS = {"ames": "Sale_Price", "mlc_churn": "churn", "lending_club": "Class", "wages": "wage"}
GROUPS = {"wages": "nr"}
PEERS = {
    "LightGBM": rankings.lightgbm_gain,
    "lasso": partial(rankings.lasso_entry, most=max(SIZES)),
    "F-test": rankings.f_test,
    "mRMR": partial(rankings.mrmr, most=max(SIZES)),
    "Boruta": partial(rankings.boruta, max_iter=BORUTA_MAX_ITER),
}


def load(folder: Path, name: str) -> tuple:
    if name in MATRICES:
        stored = loadmat(folder / f"{name}.mat")
        return stored["X"], pd.Series(stored["Y"].ravel(), dtype="category")
    frame = pd.read_csv(folder / f"{name}.csv.gz")
    y = frame.pop(TARGETS[name])
    groups = frame.pop(GROUPS[name]) if name in GROUPS else None
    return frame, y, groups


def selector(name: str) -> dict:
    if name == "swar":
        return {
            "classification": swar.InvaseClassifier(device="cpu"),
            "regression": swar.InvaseRegressor(device="cpu"),
        }
    return {
        "classification": SelectKBest(partial(PEERS[name], classification=True)),
        "regression": SelectKBest(partial(PEERS[name], classification=False)),
    }


def by_table(rows: pd.DataFrame, figure: str) -> pd.DataFrame:
    """Tables down and selectors across, in the order of the results."""
    wide = rows.pivot(index="table", columns="selector", values=figure)
    return wide.loc[rows["table"].unique(), rows["selector"].unique()]


def show(title: str, figures: pd.DataFrame, digits: int) -> None:
    print(f"\n### {title}")
    rows = ([name, *(f"{value:z.{digits}f}" for value in row)] for name, row in figures.iterrows())
    print_table(["Table", *figures.columns], rows)


def show_budgets(results: pd.DataFrame) -> None:
    for size in SIZES:
        at_size = results[results["size"].isin([size]) | (results["selector"] == "all columns")]
        for judge, rows in at_size.groupby("judge"):
            scores = 100 * by_table(rows, "score")
            scores.loc["Mean"] = scores.mean(skipna=False)
            peers = scores.columns.intersection(list(PEERS))
            if "swar" in scores and len(peers):
                scores["swar − best peer"] = scores["swar"] - scores[peers].max(axis=1)
            show(f"{size} columns, judged by {judge}", scores, 1)
        chosen = at_size[at_size["stability"].notna()].drop_duplicates(["table", "selector"])
        show(f"{size} columns: seconds a fit", by_table(chosen, "seconds"), 2)
        show(f"{size} columns: stability", by_table(chosen, "stability"), 2)


def show_no_budget(results: pd.DataFrame) -> None:
    own = results[results["selector"] == "swar"].set_index("table")
    reference = results[results["selector"] == "all columns"].set_index("table")
    figures = {}
    for judge in results["judge"].unique():
        selected = own[own["judge"] == judge]
        everything = reference[reference["judge"] == judge]
        figures |= {"Columns": everything["kept"], "Kept": selected["kept"], "Seconds": selected["seconds"]}
        figures[f"All, {judge}"] = 100 * everything["score"]
        figures[f"Kept, {judge}"] = 100 * selected["score"]
        figures[f"Gap, {judge}"] = 100 * (selected["score"] - everything["score"])
    show("No budget", pd.DataFrame(figures), 1)


def main() -> None:
    all_tables = [*MATRICES, *TARGETS]
    all_selectors = ["swar", *PEERS]
    parser = parser_for(__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds tables/")
    parser.add_argument("--tables", nargs="+", choices=all_tables, default=all_tables)
    parser.add_argument("--selectors", nargs="+", choices=all_selectors, default=all_selectors)
    parser.add_argument("--only", choices=["budgets", "no-budget"])
    parser.add_argument("--cache", type=Path, default=RESULTS / "real_tables")
    parser.add_argument(
        "--redo", nargs="+", choices=all_selectors, default=[], help="drop their results, on all tables"
    )
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    if options.data is None:
        print("The real tables need --data.")
        return

    prepare()
    for name in options.redo:
        for path in options.cache.glob(f"{name}.*.json"):
            path.unlink()
    tables = {name: load(options.data / "tables", name) for name in options.tables}
    compare = partial(swar.compare, tables, n_jobs=options.jobs, resume=options.cache)
    if options.only != "no-budget":
        show_budgets(compare({name: selector(name) for name in options.selectors}, SIZES))
    if options.only != "budgets" and "swar" in options.selectors:
        show_no_budget(compare({"swar": selector("swar")}, [None]))


if __name__ == "__main__":
    main()
