"""Tables 2 and 3 of the SWAR paper, beside the published figures.

    python -m bench.swar.paper_tables [--features 11] [--methods ic] [--seed 0]

Each run is cached in bench/results/swar/, so an interrupted table goes on where it stopped. Delete one to repeat it.
"""

from collections.abc import Iterator

import swar
from bench.common import parser_for, print_table
from bench.swar.common import cached, fit, prepare
from bench.swar.workloads import Workload

ITERATIONS = (1, 2, 3, 4)

METHODS = {
    11: {
        "invase": ("INVASE", "invase"),
        "ic-0.2": ("IC-INVASE, λ↑0.2", swar.InvaseRecipe(penalty=0.2)),
        "ic": ("IC-INVASE, λ↑0.3", "ic-invase"),
    },
    100: {
        "invase": ("INVASE", "invase"),
        "no-proportion": ("IC-INVASE without p_r↓", swar.InvaseRecipe(proportion_curriculum=False)),
        "no-penalty": ("IC-INVASE without λ↑", swar.InvaseRecipe(penalty_curriculum=False)),
        "ic": ("IC-INVASE", "ic-invase"),
    },
}

# TPR/FDR after each iteration. The INVASE rows are the paper's own runs, which it marks "exp."
PUBLISHED = {
    (11, "syn4", "invase"): "98.6/1.6 98.1/1.1 98.1/1.1 98.1/1.1",
    (11, "syn4", "ic-0.2"): "99.7/3.4 99.7/2.6 99.7/2.5 99.7/2.5",
    (11, "syn4", "ic"): "99.3/1.6 99.3/0.8 99.3/0.8 99.3/0.8",
    (11, "syn5", "invase"): "82.1/1.0 79.7/1.0 79.3/1.0 79.2/1.0",
    (11, "syn5", "ic-0.2"): "99.3/1.6 99.1/1.1 99.1/1.1 99.1/1.1",
    (11, "syn5", "ic"): "96.8/1.0 96.4/0.4 96.4/0.4 96.4/0.4",
    (11, "syn6", "invase"): "92.3/1.7 89.8/1.6 89.6/1.6 89.6/1.6",
    (11, "syn6", "ic-0.2"): "99.6/2.9 99.5/2.6 99.5/2.5 99.5/2.5",
    (11, "syn6", "ic"): "99.4/1.9 99.3/1.6 99.3/1.6 99.3/1.6",
    (100, "syn4", "invase"): "27.0/6.5 18.0/6.4 18.0/6.4 18.0/6.4",
    (100, "syn4", "no-proportion"): "66.3/40.5 66.3/40.5 66.3/40.5 66.3/40.5",
    (100, "syn4", "no-penalty"): "100.0/43.0 100.0/43.0 100.0/43.0 100.0/43.0",
    (100, "syn4", "ic"): "100.0/43.0 100.0/43.0 100.0/43.0 100.0/43.0",
    (100, "syn5", "invase"): "56.4/37.9 56.4/37.9 56.4/37.9 56.4/37.9",
    (100, "syn5", "no-proportion"): "90.9/7.8 88.8/4.4 88.8/4.3 88.8/4.3",
    (100, "syn5", "no-penalty"): "96.1/11.3 95.2/8.2 95.5/8.1 95.5/8.1",
    (100, "syn5", "ic"): "91.9/8.1 90.8/4.3 90.8/4.2 90.8/4.2",
    (100, "syn6", "invase"): "90.1/43.7 90.1/43.7 90.1/43.7 90.1/43.7",
    (100, "syn6", "no-proportion"): "98.5/4.1 98.4/2.4 98.4/2.3 98.4/2.3",
    (100, "syn6", "no-penalty"): "99.6/8.1 99.6/7.1 99.6/7.0 99.6/7.0",
    (100, "syn6", "ic"): "98.9/7.0 98.9/5.0 98.9/4.9 98.9/4.9",
}


def run(name: str, n_features: int, method: str, seed: int) -> dict:
    workload = Workload(*swar.datasets.make_syn(name, 20_000, n_features, random_state=seed), True)
    _, test = workload.split()
    selector = fit(workload, seed, METHODS[n_features][method][1])
    scores = [swar.metrics.tpr_fdr(workload.truth[test], selector.select(workload.X[test], i)) for i in ITERATIONS]
    return {"scores": scores}


def rows(n_features: int, seed: int, methods: list[str] | None) -> Iterator[list[str]]:
    for (width, name, method), published in PUBLISHED.items():
        if width == n_features and (methods is None or method in methods):
            result = cached("paper", run, name, n_features, method, seed)
            pairs = zip(result["scores"], published.split(), strict=True)
            cells = [f"{tpr:.1f}/{fdr:.1f} ({theirs})" for (tpr, fdr), theirs in pairs]
            yield [name.title(), METHODS[n_features][method][0], *cells]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--features", type=int, nargs="+", choices=list(METHODS), default=list(METHODS))
    parser.add_argument("--methods", nargs="+", choices=list(METHODS[11] | METHODS[100]))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    prepare()
    for n_features in options.features:
        print(f"\n{n_features} features: TPR/FDR here (and in the paper)")
        print_table(
            ["Set", "Method", *(f"Iteration {i}" for i in ITERATIONS)],
            rows(n_features, options.seed, options.methods),
        )


if __name__ == "__main__":
    main()
