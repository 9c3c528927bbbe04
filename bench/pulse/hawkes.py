"""Hawkes networks with a known graph: each event may set off later ones on its device."""

from typing import NamedTuple

import numpy as np
import pandas as pd

MAX_GROWTH = 0.8  # of one generation of events over the last, in the long run; at 1 a cascade need never end
BUMP_SPREAD = 0.15  # as a share of the bump's delay


class Network(NamedTuple):
    events: pd.DataFrame  # device, time (in seconds), event
    edges: pd.DataFrame  # source, target, kernel, delay (the mean, in seconds), offspring (per event of the source)


def hawkes_network(
    seed: int,
    n_kinds: int = 10,
    n_edges: int = 15,
    n_devices: int = 20,
    duration: float = 86_400,
    spontaneous: float = 40,
    delays: tuple[float, float] = (5, 300),
    offspring: tuple[float, float] = (0.1, 0.6),
    self_exciting: float = 0,
    bumps: float = 0.5,
) -> Network:
    """A random sparse graph, which may have cycles, and a log of it.

    Args:
        n_edges: Between different kinds.
        duration: Of each device's log, in seconds.
        spontaneous: The typical number of events without a cause, per kind and device.
        delays: The range of the edges' mean delays, in seconds.
        offspring: The range of the number of events that one event sets off along an edge.
        self_exciting: The share of kinds that also set themselves off.
        bumps: The share of edges whose delay is a narrow bump. The others' is exponential.
    """
    random = np.random.default_rng(seed)
    pairs = random.permutation(np.argwhere(~np.eye(n_kinds, dtype=bool)))[:n_edges]
    loops = random.permutation(n_kinds)[: round(self_exciting * n_kinds)]
    edges = pd.DataFrame(np.vstack([pairs, np.c_[loops, loops]]), columns=["source", "target"])
    edges["kernel"] = np.where(random.random(len(edges)) < bumps, "bump", "exponential")
    edges["delay"] = np.exp(random.uniform(*np.log(delays), len(edges)))
    edges["offspring"] = random.uniform(*offspring, len(edges))
    edges["offspring"] /= max(_growth(edges, n_kinds) / MAX_GROWTH, 1)

    counts = random.poisson(n_devices * spontaneous * 2 ** random.uniform(-1, 1, n_kinds))
    kinds = np.repeat(np.arange(n_kinds), counts)
    devices = random.integers(n_devices, size=len(kinds))
    generations = [pd.DataFrame({"device": devices, "time": random.uniform(0, duration, len(kinds)), "event": kinds})]
    while len(generations[-1]):
        children = _children(generations[-1], edges, random)
        generations.append(children[children["time"] < duration])
    events = pd.concat(generations).sort_values(["device", "time"], ignore_index=True)

    names = np.array([f"e{kind}" for kind in range(n_kinds)])
    events["event"] = names[events["event"]]
    return Network(events, edges.assign(source=names[edges["source"]], target=names[edges["target"]]))


def _growth(edges: pd.DataFrame, n_kinds: int) -> float:
    matrix = np.zeros((n_kinds, n_kinds))
    matrix[edges["source"], edges["target"]] = edges["offspring"]
    return float(np.abs(np.linalg.eigvals(matrix)).max())


def _children(parents: pd.DataFrame, edges: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    chances = parents.merge(edges, left_on="event", right_on="source")
    births = chances.loc[chances.index.repeat(random.poisson(chances["offspring"]))]
    shapes = np.where(births["kernel"] == "bump", BUMP_SPREAD**-2, 1)  # a gamma of shape 1 is exponential
    times = births["time"] + random.gamma(shapes, births["delay"] / shapes)
    return pd.DataFrame({"device": births["device"], "time": times, "event": births["target"]})
