"""One arrow of a graph."""

from typing import NamedTuple


class Edge(NamedTuple):
    source: str
    target: str
    lag: int  # in steps
    strength: float  # in nats
