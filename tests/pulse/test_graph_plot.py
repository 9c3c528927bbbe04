"""The picture of a graph."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from pulse._plots.graph import MAX_ARROWS, MAX_TABLE_NODES, graph_plot, save_graph_plot


def table(*rows):
    return pd.DataFrame(rows, columns=["source", "target", "delay", "strength"])


def random_graph(n_nodes, n_edges):
    random = np.random.default_rng(0)
    pairs = np.divmod(random.choice(n_nodes**2, n_edges, replace=False), n_nodes)
    edges = "alarm=" + pd.DataFrame({"source": pairs[0], "target": pairs[1]}).astype(str)
    edges["delay"] = pd.to_timedelta(np.rint(3_600 ** random.random(n_edges)), unit="s")
    return edges.assign(strength=15 * 3_000 ** random.random(n_edges))


def words(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_a_small_graph_is_all_arrows():
    figure = graph_plot(table(("a", "b", 1, 50), ("b", "a", 12, 20), ("c", "c", 2, 900)))
    assert sorted(words(figure)) == ["1 step", "12 steps", "a", "b", "c", "↻ 2 steps"]
    assert len(figure.axes) == 2  # the drawing and the legend


def test_an_arrow_points_at_its_target():
    (axes, _) = graph_plot(table(("cause", "effect", 1, 50))).axes
    places = {text.get_text(): np.array(text.get_position()) for text in axes.texts}
    tip = axes.patches[-1].get_path().vertices.mean(axis=0)
    assert np.linalg.norm(tip - places["effect"]) < np.linalg.norm(tip - places["cause"])


@pytest.mark.parametrize(
    ("delay", "expected"), [("0s", "0 s"), ("250ms", "250 ms"), ("90s", "1.5 min"), ("1h", "1 h"), ("45D", "45 d")]
)
def test_delays_are_in_round_words(delay, expected):
    assert expected in words(graph_plot(table(("a", "b", pd.Timedelta(delay), 50))))


@pytest.mark.parametrize(("n_nodes", "n_edges"), [(2, 4), (4, 16), (7, 30), (24, 150)])
def test_no_text_collides_or_leaves_the_page(n_nodes, n_edges):
    figure = graph_plot(random_graph(n_nodes, n_edges))
    FigureCanvasAgg(figure).draw()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox_inches.contains(*corner) for corner in figure.get_tightbbox().corners())


def test_the_table_has_the_edges_that_the_arrows_leave_out():
    edges = random_graph(12, 60)
    figure = graph_plot(edges)
    drawing, matrix, _ = figure.axes
    assert figure.get_suptitle().startswith("alarm: ")
    assert f"The {MAX_ARROWS} strongest of {(edges['source'] != edges['target']).sum()} edges" in drawing.get_title()
    assert [label.get_text() for label in matrix.get_yticklabels()] == list(map(str, range(12)))
    cells = {(f"alarm={row:.0f}", f"alarm={column:.0f}") for column, row in matrix.collections[0].get_offsets()}
    assert cells == set(zip(edges["source"], edges["target"], strict=True))


def test_of_hundreds_of_nodes_the_strongest_are_shown():
    matrix = graph_plot(random_graph(500, 20_000)).axes[1]
    assert f"the {MAX_TABLE_NODES} strongest of 500 nodes" in matrix.get_title()


def test_loops_alone_are_drawn():
    assert words(graph_plot(table(("a", "a", 3, 50)))) == ["a", "↻ 3 steps"]


def test_labels_stay_text():
    figure = graph_plot(table((r"$\bad{$", "bell\a", 1, 50), ("x" * 500, "bell\a", 1, 40)))
    FigureCanvasAgg(figure).draw()
    assert {r"$\bad{$", r"bell\x07", "x" * 23 + "…"} <= set(words(figure))


def test_no_edges_are_said_in_words():
    assert graph_plot(table()).get_suptitle().startswith("No edges")


def test_the_same_edges_give_the_same_file(tmp_path):
    for name in ("first.png", "second.png"):
        save_graph_plot(random_graph(4, 9), tmp_path / name)
    assert (tmp_path / "first.png").read_bytes() == (tmp_path / "second.png").read_bytes()
