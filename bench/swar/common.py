"""What swar's benchmarks share: one thread, fits and cached results."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

import swar
from bench.swar.workloads import Workload
from swar._io.atomic import replacing

RESULTS = Path(__file__).parents[1] / "results" / "swar"


def prepare() -> None:
    """Keep to one thread, and get imports and compilation out of the timings."""
    X, y, _ = swar.datasets.make_syn("syn1", 100, random_state=0)
    swar.InvaseClassifier(swar.InvaseRecipe(steps=1), device="cpu").fit(X, y)
    torch.set_num_threads(1)
    threadpool_limits(1)


def fit(workload: Workload, seed: int, recipe: str | swar.InvaseRecipe = "fast"):
    train, _ = workload.split()
    estimator = swar.InvaseClassifier if workload.classification else swar.InvaseRegressor
    return estimator(recipe, random_state=seed, device="cpu").fit(workload.X[train], workload.y[train])


def cached(name: str, compute: Callable[..., dict], *arguments: object) -> dict:
    """A slow result, computed once."""
    path = RESULTS / f"{'-'.join(map(str, (name, *arguments)))}.json"
    if not path.exists():
        result = compute(*arguments)
        RESULTS.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(result))
    return json.loads(path.read_text())
