"""Which event precedes which, and by how long: the strongest edges as arrows, beside a table of the rest."""

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from pulse._conditions.words import printable
from pulse._plots.arrangement import Arrangement, arrange
from swar._io.atomic import PathLike, replacing
from swar._io.names import shortened

MAX_ARROWS = 20  # more cannot be followed by eye
MAX_BOXES = 16  # likewise for the nodes that they join
MAX_TABLE_NODES = 40  # with more, the names are too small to read
MAX_NAME_LENGTH = 24
MAX_TICKS = 8

POINTS_PER_INCH = 72
NAME_POINTS = 11
SMALL_POINTS = 9
# In inches, like all sizes below: the figure grows with the graph, so text never shrinks.
MARGIN = 0.35
TITLE_HEIGHT = 0.7
LEGEND_HEIGHT = 1.0
MIN_WIDTH = 5.5
CELL = 0.25

COLOURS = ListedColormap(colormaps["plasma"](np.linspace(0, 0.85, 256)))  # its yellow end is lost on white
SECONDS_IN = {"d": 86_400, "h": 3_600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6}
ROUND_SECONDS = [1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 3, 10, 30, 60, 180, 600, 1_800, 3_600, 10_800, 43_200]
ROUND_SECONDS += [86_400 * days for days in (1, 3, 7, 30, 90, 365)]
ROUND_STEPS = [digit * 10**power for power in range(12) for digit in (1, 2, 5)]


class _Graph(NamedTuple):
    edges: pd.DataFrame  # strongest first, with delays as numbers, and a `weight` from 0 to 1 for the strength
    names: dict[str, str]  # each node's, as shown; those with the strongest edges first
    channel: str  # that all nodes are values of, or ""
    is_timed: bool  # if so, delays are in seconds; otherwise in steps
    colours: ScalarMappable

    def in_words(self, delay: float) -> str:
        if not self.is_timed:
            return "1 step" if delay == 1 else f"{delay:,.10g} steps"
        unit = next((unit for unit, seconds in SECONDS_IN.items() if delay >= seconds), "s")
        amount = delay / SECONDS_IN[unit]
        return f"{round(amount, 1 if amount < 10 else 0):g} {unit}"


class _Drawing(NamedTuple):
    boxes: list[tuple[str, str]]  # each node's name, and its delay after itself if it has one
    box_size: np.ndarray
    arrows: pd.DataFrame
    places: Arrangement


def save_graph_plot(edges: pd.DataFrame, path: PathLike) -> None:
    with replacing(path) as scratch:
        graph_plot(edges).savefig(scratch, dpi=150)


def graph_plot(edges: pd.DataFrame) -> Figure:
    """Of the columns source, target, delay and strength. The table is left out where the arrows say it all."""
    if edges.empty:
        figure = Figure(figsize=(MIN_WIDTH, 1.5))
        figure.suptitle("No edges: nothing predicts anything within the horizon", y=0.55)
        return figure
    graph = _read(edges)
    drawing = _drawing(graph)
    n_drawn = len(drawing.arrows) + sum(bool(loop) for _, loop in drawing.boxes)
    tabled = list(graph.names)[:MAX_TABLE_NODES] if n_drawn < len(edges) else []

    drawing_size = np.maximum(np.ptp(drawing.places.nodes, axis=0) + drawing.box_size + MARGIN, [MIN_WIDTH, 0])
    table_side = CELL * len(tabled)
    names_width = _widest([graph.names[node] for node in tabled], SMALL_POINTS) + 1.5 * MARGIN if tabled else 0
    table_room = max(names_width + table_side, MIN_WIDTH / 1.5) + MARGIN if tabled else 0
    height = max(drawing_size[1], names_width + table_side)
    size = np.array([drawing_size[0] + table_room + 2 * MARGIN, height + TITLE_HEIGHT + LEGEND_HEIGHT + MARGIN])
    figure = Figure(figsize=tuple(size))

    def axes_at(left: float, bottom: float, width: float, height: float) -> Axes:
        return figure.add_axes((left / size[0], bottom / size[1], width / size[0], height / size[1]))

    of_channel = f"{graph.channel}: " if graph.channel else ""
    title = f"{of_channel}what precedes what, and by how long"
    figure.suptitle(title if of_channel else title.capitalize(), y=1 - 0.15 / size[1], size=14, parse_math=False)
    _draw_arrows(axes_at(MARGIN, LEGEND_HEIGHT, drawing_size[0], height), graph, drawing, (drawing_size[0], height))
    if tabled:
        left = 2 * MARGIN + drawing_size[0] + names_width
        _draw_table(axes_at(left, LEGEND_HEIGHT + height - table_side, table_side, table_side), graph, tabled)
    _draw_legend(axes_at((size[0] - MIN_WIDTH) / 2 + MARGIN, 0.65, MIN_WIDTH - 2 * MARGIN, 0.12), graph)
    return figure


def _read(edges: pd.DataFrame) -> _Graph:
    edges = edges.infer_objects().sort_values("strength", ascending=False, kind="stable", ignore_index=True)
    is_timed = edges["delay"].dtype.kind == "m"
    delays = edges["delay"].dt.total_seconds() if is_timed else edges["delay"].astype(float)
    logs = np.log(edges["strength"].clip(lower=1))
    log_range = max(logs.max() - logs.min(), math.log(10))  # so that nearly equal strengths look it
    edges = edges.assign(delay=delays, weight=1 - (logs.max() - logs) / log_range)

    nodes = pd.unique(edges[["source", "target"]].to_numpy().ravel())
    channel, sign, _ = str(nodes[0]).partition("=")
    share_a_channel = bool(sign) and all(str(node).startswith(channel + sign) for node in nodes)
    prefix = channel + sign if share_a_channel else ""
    names = {node: shortened(printable(str(node).removeprefix(prefix)), MAX_NAME_LENGTH) for node in nodes}
    shortest = delays[delays > 0].min() if delays.any() else 1
    colours = ScalarMappable(LogNorm(shortest, max(delays.max(), 2 * shortest), clip=True), COLOURS)
    return _Graph(edges, names, shortened(printable(prefix[:-1])), is_timed, colours)


def _drawing(graph: _Graph) -> _Drawing:
    """A node's edge to itself is written in its box, since such edges are often the strongest and say the least."""
    is_loop = graph.edges["source"] == graph.edges["target"]
    arrows = graph.edges[~is_loop].head(MAX_ARROWS)
    while len(nodes := list(pd.unique(arrows[["source", "target"]].to_numpy().ravel()))) > MAX_BOXES:
        arrows = arrows.iloc[:-1]
    loops = dict(graph.edges.loc[is_loop, ["source", "delay"]].to_numpy())
    if len(graph.names) <= MAX_BOXES or not nodes:
        nodes = list(dict.fromkeys([*nodes, *loops]))[:MAX_BOXES]

    boxes = [(graph.names[node], f"↻ {graph.in_words(loops[node])}" if node in loops else "") for node in nodes]
    text_width = max(_widest([name for name, _ in boxes], NAME_POINTS), _widest([x for _, x in boxes], SMALL_POINTS))
    box_size = np.array([max(text_width + 0.2, 0.5), 0.46 if loops else 0.34])
    pairs = np.array([nodes.index(node) for node in arrows[["source", "target"]].to_numpy().ravel()], int)
    label_sizes = np.array([(_widest([graph.in_words(delay)], SMALL_POINTS) + 0.08, 0.19) for delay in arrows["delay"]])
    return _Drawing(boxes, box_size, arrows, arrange(pairs.reshape(-1, 2), len(nodes), box_size, label_sizes))


def _draw_arrows(axes: Axes, graph: _Graph, drawing: _Drawing, size: tuple[float, float]) -> None:
    places = drawing.places
    x, y = (places.nodes.min(axis=0) + places.nodes.max(axis=0)) / 2
    axes.set(xlim=(x - size[0] / 2, x + size[0] / 2), ylim=(y + size[1] / 2, y - size[1] / 2))
    axes.set_axis_off()
    n_between = (graph.edges["source"] != graph.edges["target"]).sum()
    notes = []
    if len(drawing.arrows) < n_between:
        notes.append(f"The {len(drawing.arrows)} strongest of {n_between:,} edges between nodes")
    if any(loop for _, loop in drawing.boxes):
        notes.append("↻ follows itself")
    axes.set_title(";  ".join(notes), size=NAME_POINTS)

    width, height = drawing.box_size
    for (x, y), (name, loop) in zip(places.nodes, drawing.boxes, strict=True):
        corner = x - width / 2, y - height / 2
        axes.add_patch(FancyBboxPatch(corner, width, height, "round,pad=0,rounding_size=0.08", fc="0.95", ec="0.4"))
        axes.text(x, y - 0.08 * bool(loop), name, size=NAME_POINTS, ha="center", va="center", parse_math=False)
        if loop:
            axes.text(x, y + 0.12, loop, size=SMALL_POINTS, color="0.35", ha="center", va="center")
    for edge, points, (x, y) in zip(drawing.arrows.itertuples(), places.arrows, places.labels, strict=True):
        colour = COLOURS(graph.colours.norm(edge.delay))
        line_width = 0.8 + 2.4 * edge.weight
        axes.plot(*points[np.hypot(*(points - points[-1]).T) > 0.1].T, color=colour, linewidth=line_width)
        head = Path([points[-8], points[-1]])
        axes.add_patch(FancyArrowPatch(path=head, arrowstyle="-|>", mutation_scale=16 + 2 * line_width, color=colour))
        frame = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": colour, "linewidth": 0.8}
        axes.text(x, y, graph.in_words(edge.delay), size=SMALL_POINTS, ha="center", va="center", bbox=frame)


def _draw_table(axes: Axes, graph: _Graph, nodes: list[str]) -> None:
    nodes = sorted(nodes, key=lambda node: _natural_order(graph.names[node]))
    edges = graph.edges[graph.edges["source"].isin(nodes) & graph.edges["target"].isin(nodes)]
    places = {node: place for place, node in enumerate(nodes)}
    sides = CELL * POINTS_PER_INCH * (0.3 + 0.6 * edges["weight"])
    colours = COLOURS(graph.colours.norm(edges["delay"].to_numpy()))
    axes.scatter(edges["target"].map(places), edges["source"].map(places), s=sides**2, c=colours, marker="s", lw=0)

    names = [graph.names[node] for node in nodes]
    rotation = 90 if _widest(names, SMALL_POINTS) > 0.9 * CELL else 0
    axes.set_xticks(range(len(nodes)), names, size=SMALL_POINTS, rotation=rotation, parse_math=False)
    axes.set_yticks(range(len(nodes)), names, size=SMALL_POINTS, parse_math=False)
    axes.set(xlim=(-0.5, len(nodes) - 0.5), ylim=(len(nodes) - 0.5, -0.5), axisbelow=True)
    axes.set(xlabel="target (later)", ylabel="source (earlier)")
    axes.grid(color="0.92")
    title = f"All {len(edges):,} edges"
    if len(nodes) < len(graph.names):
        title = f"The {len(edges):,} edges among the {len(nodes)} strongest of {len(graph.names):,} nodes"
    axes.set_title(title, size=NAME_POINTS)


def _draw_legend(axes: Axes, graph: _Graph) -> None:
    bar = axes.figure.colorbar(graph.colours, axes, orientation="horizontal")
    shortest, longest = graph.colours.get_clim()
    ticks = [tick for tick in (ROUND_SECONDS if graph.is_timed else ROUND_STEPS) if shortest <= tick <= longest]
    ticks = ticks[:: math.ceil(len(ticks) / MAX_TICKS)] if len(ticks) > 1 else [shortest, longest]
    bar.set_ticks(ticks, labels=[graph.in_words(tick) for tick in ticks], size=SMALL_POINTS)
    bar.minorticks_off()
    strengths = graph.edges["strength"]
    in_nats = " to ".join(dict.fromkeys(f"{strength:,.0f}" for strength in (strengths.min(), strengths.max())))
    bar.set_label(f"Colour is the delay. Size is the strength: {in_nats} nats.", size=SMALL_POINTS)


def _widest(texts: list[str], points: float) -> float:
    font = FontProperties(size=points)
    return max(text_to_path.get_text_width_height_descent(text, font, False)[0] for text in texts) / POINTS_PER_INCH


def _natural_order(name: str) -> str:
    """Puts "e2" before "e10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(MAX_NAME_LENGTH), name)
