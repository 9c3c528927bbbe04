"""Where the nodes, arrows and labels of a small graph go on the page. Lengths are in inches."""

import math
from typing import NamedTuple

import numpy as np

N_MOVES_PER_NODE = 400  # of the annealing: more hardly untangle twenty arrows further
ROOM_FOR_ARROW = np.array([1.2, 0.85])  # between neighbouring nodes, across and down: enough for a label and a head
CLEARANCE = 0.05  # around a node or a label
BULGE = np.array([0.36, 0.2])  # of the two arrows between one pair of nodes, so that their labels fit side by side
N_POINTS = 101  # along an arrow

# What each flaw of an arrangement costs, against an arrow that is one inch longer.
THROUGH_NODE_COST = 30
CROSSING_COST = 4
BACKWARD_COST = 1.5

# Likewise for a label, against covering one point of another arrow.
ON_BOX_COST = 1_000
AT_END_COST = 8


class Arrangement(NamedTuple):
    nodes: np.ndarray  # each one's centre
    arrows: list[np.ndarray]  # each one's points, from its source's border to its target's
    labels: np.ndarray  # each one's centre, which is on its arrow


def arrange(pairs: np.ndarray, n_nodes: int, node_size: np.ndarray, label_sizes: np.ndarray) -> Arrangement:
    """For arrows given as (source, target), none of which is a loop. Earlier ones get the better places for labels."""
    reach = node_size / 2 + CLEARANCE
    nodes = _untangled(pairs, n_nodes, _grid(n_nodes, node_size), reach)
    listed = pairs.tolist()
    arrows = [_arrow(nodes[source], nodes[target], reach, [target, source] in listed) for source, target in listed]
    return Arrangement(nodes, arrows, _label_centres(arrows, label_sizes, nodes, node_size))


def _grid(n_nodes: int, node_size: np.ndarray) -> np.ndarray:
    """About two places a node. Every other column is shifted, so that fewer places are in line."""
    n_columns = math.ceil(math.sqrt(n_nodes)) + 1
    n_rows = math.ceil(2 * n_nodes / n_columns)
    columns, rows = np.indices((n_columns, n_rows)).reshape(2, -1)
    return np.column_stack([columns, rows + columns % 2 / 2]) * (node_size + ROOM_FOR_ARROW)


def _untangled(pairs: np.ndarray, n_nodes: int, grid: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Simulated annealing, which swaps a node with whatever is at another place."""
    random = np.random.default_rng(0)
    places = np.arange(len(grid))  # the nodes' come first
    cost = _flaw_cost(pairs, grid[:n_nodes], reach)
    for temperature in np.geomspace(CROSSING_COST, 0.05, N_MOVES_PER_NODE * n_nodes):
        swapped = [random.integers(n_nodes), random.integers(len(grid))]
        trial = places.copy()
        trial[swapped] = places[swapped[::-1]]
        trial_cost = _flaw_cost(pairs, grid[trial[:n_nodes]], reach)
        if trial_cost < cost + temperature * random.exponential():
            places = trial
            cost = trial_cost
    return grid[places[:n_nodes]]


def _flaw_cost(pairs: np.ndarray, nodes: np.ndarray, reach: np.ndarray) -> float:
    starts = nodes[pairs[:, 0]]
    spans = nodes[pairs[:, 1]] - starts
    to_nodes = nodes - starts[:, None]  # arrows x nodes x 2
    sides = spans[:, :1] * to_nodes[..., 1] - spans[:, 1:] * to_nodes[..., 0]
    lengths = np.hypot(*spans.T)
    progress = (to_nodes * spans[:, None]).sum(axis=2) / lengths[:, None] ** 2

    is_beside = (progress > 0.01) & (progress < 0.99)
    is_near = np.abs(sides) < (np.abs(spans) @ (reach + BULGE / 2)[::-1])[:, None]
    # Two arrows cross if each one's line runs between the other's ends.
    separates = sides[:, pairs[:, 0]] * sides[:, pairs[:, 1]] < -1e-9
    flaws = THROUGH_NODE_COST * (is_beside & is_near).sum() + CROSSING_COST * (separates & separates.T).sum() / 2
    extent = np.ptp(nodes, axis=0).sum()  # this keeps unconnected parts together
    return float(flaws + BACKWARD_COST * (spans[:, 0] <= 0).sum() + lengths.sum() + extent)


def _arrow(start: np.ndarray, end: np.ndarray, reach: np.ndarray, is_two_way: bool) -> np.ndarray:
    span = end - start
    leftward = np.array([-span[1], span[0]]) / np.hypot(*span)
    progress = np.linspace(0, 1, N_POINTS)[:, None]
    points = start + progress * span + is_two_way * 4 * BULGE * progress * (1 - progress) * leftward
    return points[(np.abs(points - start) > reach).any(axis=1) & (np.abs(points - end) > reach).any(axis=1)]


def _label_centres(arrows: list[np.ndarray], sizes: np.ndarray, nodes: np.ndarray, node_size: np.ndarray) -> np.ndarray:
    """Each near its arrow's middle, but off nodes, other labels and other arrows."""
    centres = nodes
    boxes = np.tile(node_size, (len(nodes), 1))
    for number, (points, size) in enumerate(zip(arrows, sizes, strict=True)):
        others = np.vstack([np.empty((0, 2)), *arrows[:number], *arrows[number + 1 :], points[-1:]])
        on_boxes = (np.abs(points[:, None] - centres) < (boxes + size) / 2 + CLEARANCE).all(axis=2).sum(axis=1)
        on_arrows = (np.abs(points[:, None] - others) < size / 2 + CLEARANCE).all(axis=2).sum(axis=1)
        off_centre = np.abs(np.linspace(-1, 1, len(points)))
        centres = np.vstack(
            [centres, points[np.argmin(ON_BOX_COST * on_boxes + on_arrows + AT_END_COST * off_centre**2)]]
        )
        boxes = np.vstack([boxes, size])
    return centres[len(nodes) :]
