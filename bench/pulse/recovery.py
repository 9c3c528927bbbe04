"""How exactly the defaults find true rules, and how often noise yields any.  python -m bench.pulse.recovery"""

import time

import numpy as np

import pulse
from bench.pulse.workloads import WORKLOADS

SEEDS = range(100, 105)
NOISE_SEEDS = range(100)


def recovery() -> None:
    print(f"{'five seeds each':<28}{'true rules found':>18}{'features true':>15}{'seconds':>9}")
    for name, make in WORKLOADS.items():
        totals = np.zeros(4)
        for seed in SEEDS:
            columns, horizon, rules = make(seed)
            began = time.process_time()
            model = pulse.CRF("y", horizon, n_threads=1).fit(pulse.History(columns))
            found = [frozenset(feature.conditions) for feature in model.features_]
            totals += len(rules & set(found)), len(rules), len(found), time.process_time() - began
        hits, n_rules, n_found, seconds = totals
        print(f"{name:<28}{hits / n_rules:>18.0%}{hits / n_found:>15.0%}{seconds / len(SEEDS):>9.1f}", flush=True)


def false_alarms() -> None:
    for rate in (0.3, 0.001):
        alarms = 0
        for seed in NOISE_SEEDS:
            target = np.random.default_rng([seed, 1]).random(50_000) < rate
            history = pulse.History(pulse.datasets.planted_log(50_000, seed=seed).columns() | {"y": target})
            alarms += bool(pulse.CRF("y", 16, n_threads=1).fit(history).features_)
        print(f"noise target at rate {rate}: rules in {alarms} of {len(NOISE_SEEDS)} logs", flush=True)


if __name__ == "__main__":
    recovery()
    false_alarms()
