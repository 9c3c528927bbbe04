"""Do the masks carry the label? A selector can learn to signal it through which values it drops.

    python -m bench.swar.leakage

Every unselected value is replaced by a draw from its column, which hides the mask (the paper's Equation 9). A fresh
model is then trained and scored on such rows. If the joint predictor relied on the mask, the fresh one falls short of
it, and the selector gives other masks for the redrawn rows.
"""

from dataclasses import replace

import numpy as np
from sklearn.metrics import log_loss

from bench.common import SEEDS, parser_for, print_table
from bench.swar.common import fit, prepare
from bench.swar.workloads import WORKLOADS

CASES = [
    *((name, "fast") for name in ("syn4-100", "syn5-100", "syn6-100", "correlated", "three_regimes")),
    ("syn6-11", "fast"),
    ("syn6-11", "ic-invase"),
]


def measure(name: str, recipe: str, seed: int) -> list[str]:
    rng = np.random.default_rng(seed)
    workload = WORKLOADS[name](rng)
    _, test = workload.split()
    joint = fit(workload, seed, recipe)
    masks = joint.select(workload.X)
    redrawn = replace(workload, X=np.where(masks, workload.X, rng.permuted(workload.X, axis=0)))
    fresh = fit(redrawn, seed + 1)

    pairs = (joint, workload), (fresh, redrawn)
    losses = [log_loss(rows.y[test], model.predict_proba(rows.X[test])) for model, rows in pairs]
    changed = (joint.select(redrawn.X[test]) != masks[test]).any(axis=1).mean()
    return [name, recipe, *(f"{loss:.3f}" for loss in losses), f"{changed:.1%}"]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seed", type=int, default=SEEDS[0])
    seed = parser.parse_args().seed
    prepare()
    header = ["Table", "Recipe", "Joint log loss", "Fresh log loss", "Masks changed"]
    print_table(header, (measure(name, recipe, seed) for name, recipe in CASES))


if __name__ == "__main__":
    main()
