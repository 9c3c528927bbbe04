"""PULSE with your own N+ and objective: a lasso regression of a number on past events."""

import numpy as np
from sklearn.linear_model import Lasso

import pulse


class AtMostTwo:
    def expand(self, kept, basis):
        for parent in [(), *kept]:
            if len(parent) < 2:
                yield parent, basis


class SquaredError:
    def __init__(self, values, horizon, l1):
        self.values = values
        self.horizon = horizon
        self.l1 = l1

    def prepare(self, history):
        self.basis = pulse.Basis(history, self.horizon)
        return self.basis

    def screen(self, weights, n_plus):
        extensions = n_plus([feature.conditions for feature in weights])
        return [pulse.Feature(tuple(sorted({*parent, new}))) for parent, offered in extensions for new in offered]

    def optimize(self, weights):
        inputs = self.basis.evaluate(feature.conditions for feature in weights)
        fit = Lasso(alpha=self.l1, tol=1e-12).fit(inputs, self.values)
        value = np.mean((fit.predict(inputs) - self.values) ** 2) / 2 + self.l1 * np.abs(fit.coef_).sum()
        return dict(zip(weights, fit.coef_, strict=True)), value


rng = np.random.default_rng(0)
valve = rng.choice(["open", "half", "shut"], 5_000)
pump = rng.choice(["on", "idle", "off"], 5_000)
flow = 3.0 * (np.roll(valve, 4) == "open") * (np.roll(pump, 1) == "on") + rng.normal(0, 0.3, 5_000)

history = pulse.History({"valve": valve, "pump": pump})
weights, rounds = pulse.discover(history, AtMostTwo(), SquaredError(flow, horizon=5, l1=0.03))
for feature, weight in weights.items():
    print(f"{weight:+.2f}", feature.conditions)
