"""What the default recipe selects, as means over five seeds.

    python -m bench.swar.quality [syn] [planted] [unknown] [--seeds 1 2 3]

syn: the paper's six sets. planted: other tables whose truth is known, beside Lasso and gradient boosting.
unknown: tables without a known truth, by the held-out score. The peers' results are cached in bench/results/swar/.
"""

import time
from collections.abc import Iterator

import numpy as np

import swar
from bench.common import SEEDS, parser_for, print_table
from bench.swar import peers
from bench.swar.common import cached, fit, prepare
from bench.swar.workloads import PLANTED, SYN, UNKNOWN, WORKLOADS, Workload

PEERS = {"lasso": peers.lasso, "boosting": peers.boosting}


def judge(workload: Workload, support: np.ndarray, masks: np.ndarray) -> list[float]:
    """TPR and FDR where the truth is known; elsewhere the number of columns and LightGBM's score on them."""
    if workload.truth is None:
        return [int(support.sum()), peers.boosted_score(workload, support)]
    return list(swar.metrics.tpr_fdr(workload.truth[workload.split()[1]], masks))


def run_default(name: str, seed: int) -> list[float]:
    workload = WORKLOADS[name](np.random.default_rng(seed))
    _, test = workload.split()
    start = time.process_time()
    selector = fit(workload, seed)
    seconds = time.process_time() - start
    verdict = judge(workload, selector.get_support(), selector.select(workload.X[test]))
    return [*verdict, selector.score(workload.X[test], workload.y[test]), seconds]


def run_peers(name: str, seed: int) -> dict:
    workload = WORKLOADS[name](np.random.default_rng(seed))
    supports = {peer: select(workload, seed) for peer, select in PEERS.items()}
    supports["all"] = np.ones(workload.X.shape[1], bool)
    return {peer: judge(workload, support, support) for peer, support in supports.items()}


def peer_means(name: str, seeds: list[int]) -> dict[str, np.ndarray]:
    runs = [cached("peers", run_peers, name, seed) for seed in seeds]
    return {peer: np.mean([run[peer] for run in runs], axis=0) for peer in runs[0]}


def f1(tpr: float, fdr: float) -> float:
    return 2 * tpr * (100 - fdr) / (tpr + 100 - fdr) if tpr else 0.0


def known_rows(names: dict, seeds: list[int], with_peers: bool) -> Iterator[list[str]]:
    for name in names:
        runs = np.array([run_default(name, seed) for seed in seeds])
        tpr, fdr, _, seconds = runs.mean(axis=0)
        worst = min(runs[:, :2], key=lambda pair: f1(*pair))
        row = [name, f"{tpr:.1f}/{fdr:.1f}", "{:.1f}/{:.1f}".format(*worst), f"{seconds:.1f} s"]
        if with_peers:
            means = peer_means(name, seeds)
            yield [*row, *("{:.1f}/{:.1f}".format(*means[peer]) for peer in PEERS)]
        else:
            yield [*row, f"{f1(tpr, fdr):.1f}"]


def unknown_rows(seeds: list[int]) -> Iterator[list[str]]:
    for name in UNKNOWN:
        count, score, own_score, _ = np.mean([run_default(name, seed) for seed in seeds], axis=0)
        means = peer_means(name, seeds) | {"swar": (count, score)}
        cells = ["{1:.3f} ({0:g})".format(*means[method]) for method in ("all", "swar", *PEERS)]
        yield [name, *cells, f"{own_score:.3f}"]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("tables", nargs="*", default=["syn", "planted", "unknown"])
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    options = parser.parse_args()
    prepare()
    known = ["Table", "TPR/FDR", "Worst seed", "Fit"]
    tables = {
        "syn": ([*known, "F1"], known_rows(SYN, options.seeds, with_peers=False)),
        "planted": ([*known, "Lasso", "Boosting"], known_rows(PLANTED, options.seeds, with_peers=True)),
        "unknown": (["Table", "All", "swar", "Lasso", "Boosting", "swar's `predict`"], unknown_rows(options.seeds)),
    }
    if not set(options.tables) <= set(tables):
        parser.error(f"choose tables from {', '.join(tables)}")
    for name in options.tables:
        print_table(*tables[name])


if __name__ == "__main__":
    main()
