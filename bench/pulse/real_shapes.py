"""Speed on logs whose rows do not collapse, beside the usual tools.  python -m bench.pulse.real_shapes [PART …]

All is on one thread, and losses are on further rows. Each fit has a process of its own, so that its peak memory is its
own. With --data, `returns` also takes returns/returns.csv.gz from that folder.
"""

import multiprocessing
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV
from sklearn.metrics import log_loss

import pulse
from bench.common import SEEDS, megabytes, parser_for
from bench.pulse import boosting, shapes
from pulse.datasets import planted_log

HELD_OUT_SHARE = 0.2


class Task(NamedTuple):
    make_log: Callable[[], pd.DataFrame]  # with the held-out rows at its end
    target: str
    horizon: int


class Result(NamedTuple):
    seconds: float
    megabytes: float  # the whole process's peak
    loss: float
    note: str

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s{self.megabytes:6.0f} MB   loss {self.loss:.4f}   {self.note}"


Scoring = Callable[[pd.DataFrame], tuple[float, str]]  # the loss on a later log, and a note
Method = Callable[[Task, pd.DataFrame], Scoring]


def generated(shape: Callable[..., dict], n: int, seed: int = SEEDS[0], **size: int) -> pd.DataFrame:
    return pd.DataFrame(shape(np.random.default_rng(seed), round(n / (1 - HELD_OUT_SHARE)), **size))


def planted(n: int, rules: int = 12) -> pd.DataFrame:
    return pd.DataFrame(planted_log(round(n / (1 - HELD_OUT_SHARE)), rules=rules).columns())


def in_words(model: pulse.CRF | pulse.Regressor) -> str:
    channels = sorted({condition.channel for rule in model.features_ for condition in rule.conditions})
    return (
        f"{len(model.features_)} rules on {', '.join(channels) if len(channels) < 6 else f'{len(channels)} channels'}"
    )


def crf(task: Task, log: pd.DataFrame, **settings: object) -> Scoring:
    model = pulse.CRF(task.target, task.horizon, n_threads=1, **settings).fit(log)

    def score(later: pd.DataFrame) -> tuple[float, str]:
        began = time.perf_counter()
        model.predict_top(log)
        return model.log_loss(later), f"{in_words(model)}; predict_top takes {time.perf_counter() - began:.1f} s"

    return score if len(model.classes_) > 2 else lambda later: (model.log_loss(later), in_words(model))


rich_crf = partial(crf, windows=True, thresholds=True)


def regressor(task: Task, log: pd.DataFrame) -> Scoring:
    model = pulse.Regressor(task.target, task.horizon, scalars=list(log), n_threads=1).fit(log)

    def score(later: pd.DataFrame) -> tuple[float, str]:
        return np.square(model.predict(later) - later[task.target])[task.horizon :].mean(), in_words(model)

    return score


def lagged(task: Task, log: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    values = log.to_numpy(float)
    inputs = np.hstack([values[task.horizon - lag : -lag] for lag in range(1, task.horizon + 1)])
    return inputs, log[task.target].to_numpy(float)[task.horizon :]


def boosted_trees(task: Task, log: pd.DataFrame) -> Scoring:
    booster = lightgbm.train(boosting.COMMON | {"objective": "binary"}, lightgbm.Dataset(*lagged(task, log)), 100)

    def score(later: pd.DataFrame) -> tuple[float, str]:
        inputs, outcomes = lagged(task, later)
        return log_loss(outcomes, booster.predict(inputs)), "100 trees"

    return score


def lasso(task: Task, log: pd.DataFrame) -> Scoring:
    model = LassoCV().fit(*lagged(task, log))

    def score(later: pd.DataFrame) -> tuple[float, str]:
        inputs, outcomes = lagged(task, later)
        return np.square(model.predict(inputs) - outcomes).mean(), f"{np.count_nonzero(model.coef_)} columns"

    return score


def measure(task: Task, method: Method, repeats: int) -> Result:
    warnings.simplefilter("ignore")
    log = task.make_log()
    n_rows = round(len(log) * (1 - HELD_OUT_SHARE))
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        score = method(task, log[:n_rows])
        times.append(time.perf_counter() - began)
    loss, note = score(log[n_rows:].reset_index(drop=True))
    return Result(float(np.median(times)), megabytes("VmHWM"), loss, note)


def compare(title: str, runs: dict[str, tuple[Task, Method]], repeats: int = 1) -> None:
    """Each time is also given as a multiple of the first."""
    print(title)
    first = 0.0
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for label, run in runs.items():
            result = pool.apply(measure, (*run, repeats))
            first = first or result.seconds
            print(f"  {label:<24}{result.seconds / first:6.2f}x{result}", flush=True)


def sensors_task(n: int = 20_000, **size: int) -> Task:
    return Task(partial(generated, shapes.sensors, n, **size), "y", 24)


def returns_task(n: int = 4_000, **size: int) -> Task:
    return Task(partial(generated, shapes.returns, n, **size), "x0", 5)


def templates_task(n: int = 200_000, **size: int) -> Task:
    return Task(partial(generated, shapes.templates, n, **size), "event", 5)


def sensors(data: Path | None) -> None:
    for name, task in {
        "sensors": sensors_task(),
        "gusts": Task(partial(generated, shapes.gusts, 30_000), "y", 24),
    }.items():
        compare(name, {"LightGBM": (task, boosted_trees), "pulse": (task, rich_crf)})


def returns(data: Path | None) -> None:
    tasks = {"returns, generated": returns_task()}
    for target in ("S0", "S5", "S10", "S15", "S20") if data else ():
        tasks[f"returns.csv.gz, {target}"] = Task(partial(pd.read_csv, f"{data}/returns/returns.csv.gz"), target, 5)
    for name, task in tasks.items():
        compare(name, {"LassoCV": (task, lasso), "pulse": (task, regressor)}, repeats=3)


def templates(data: Path | None) -> None:
    compare("templates", {"pulse": (templates_task(), crf)})


def rules(data: Path | None) -> None:
    task = Task(partial(planted, 1_000_000), "y", 16)
    many = task._replace(make_log=partial(planted, 1_000_000, 100))
    runs = {"12 rules": (task, crf), 'l1="cv"': (task, partial(crf, l1="cv")), "100 rules": (many, crf)}
    compare("planted_log(1_000_000)", runs, repeats=3)


def tenfold(data: Path | None) -> None:
    families = {
        "sensors": (rich_crf, sensors_task, {"n": 200_000}, {"channels": 300}),
        "returns": (regressor, returns_task, {"n": 40_000}, {"channels": 250}),
        "templates with 500 kinds": (crf, partial(templates_task, kinds=500), {"n": 2_000_000}, {"kinds": 5_000}),
    }
    for name, (method, task_of, *larger) in families.items():
        runs = {", ".join(f"{key}={value:,}" for key, value in size.items()): task_of(**size) for size in [{}, *larger]}
        compare(name, {label or "as above": (task, method) for label, task in runs.items()})


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sensors, returns, templates, rules, tenfold)}
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.data)
