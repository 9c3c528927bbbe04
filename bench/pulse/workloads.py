"""Logs unlike the standard one, each with its true rules."""

from collections.abc import Callable

import numpy as np

from pulse.datasets import PlantedRule, planted_log

Workload = tuple[dict[str, np.ndarray], int, set[PlantedRule]]  # columns with the target "y", horizon, true rules


def planted(steps: int, seed: int, horizon: int = 16, **shape: int) -> Workload:
    log = planted_log(steps, horizon=horizon, seed=seed, **shape)
    return log.columns(), horizon, log.rules


def with_rules(codes: np.ndarray, rng: np.random.Generator, base_logit: float = -2, n_classes: int = 2) -> Workload:
    """Nine rules of one to three conditions, on values drawn as often as they occur. Each raises one class."""
    steps, channels = codes.shape
    horizon = 12
    logits = np.zeros((steps, n_classes))
    rules = set()
    logits[:, 1:] = base_logit
    for number in range(9):
        rule = []
        for lagged_channel in rng.choice(channels * horizon, 1 + number % 3, replace=False).tolist():
            lag, channel = divmod(lagged_channel, channels)
            rule.append((channel, 1 + lag, int(rng.choice(codes[:, channel]))))
        holds = np.all(
            [np.r_[np.zeros(lag, bool), codes[:-lag, channel] == value] for channel, lag, value in rule], axis=0
        )
        logits[holds, rng.integers(1, n_classes)] += len(rule)
        rules.add(frozenset((f"c{channel}", lag, value) for channel, lag, value in rule))
    target = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return {f"c{channel}": codes[:, channel] for channel in range(channels)} | {"y": target}, horizon, rules


def slow_channels(rng: np.random.Generator) -> Workload:
    changes = np.cumsum(rng.random((300_000, 10)) < 0.2, axis=0)
    return with_rules(np.take_along_axis(rng.integers(5, size=(300_001, 10)), changes, axis=0), rng)


def correlated_channels(rng: np.random.Generator) -> Workload:
    shared = rng.integers(5, size=(300_000, 1))
    own = rng.integers(5, size=(300_000, 10))
    return with_rules(np.where(rng.random(own.shape) < 0.8, shared, own), rng)


WORKLOADS: dict[str, Callable[[int], Workload]] = {
    "planted_log(1_000_000)": lambda seed: planted(1_000_000, seed),
    "planted_log(100_000)": lambda seed: planted(100_000, seed),
    "planted_log(30_000)": lambda seed: planted(30_000, seed),
    "60 rules": lambda seed: planted(1_000_000, seed, rules=60),
    "100 channels, horizon 64": lambda seed: planted(300_000, seed, horizon=64, channels=100),
    "binary channels": lambda seed: planted(300_000, seed, symbols=2),
    "slow channels": lambda seed: slow_channels(np.random.default_rng(seed)),
    "correlated channels": lambda seed: correlated_channels(np.random.default_rng(seed)),
    "rare target": lambda seed: with_rules(
        (rng := np.random.default_rng(seed)).integers(5, size=(1_000_000, 10)), rng, -7
    ),
    "10 classes": lambda seed: with_rules(
        (rng := np.random.default_rng(seed)).integers(5, size=(300_000, 10)), rng, -2, 10
    ),
}


def rare_events(steps: int, kinds: int, horizon: int, seed: int) -> Workload:
    """One channel of events that each occur in about one step of `kinds`. Ten of them raise the odds, at one lag."""
    rng = np.random.default_rng(seed)
    events = rng.integers(kinds, size=steps)
    logit = np.full(steps, -3.0)
    rules = set()
    for kind, lag in zip(rng.choice(kinds, 10, replace=False), rng.integers(1, horizon + 1, 10), strict=True):
        logit[lag:] += 3 * (events[:-lag] == kind)
        rules.add(frozenset({("event", int(lag), int(kind))}))
    return {"event": events, "y": logit + rng.logistic(size=steps) > 0}, horizon, rules
