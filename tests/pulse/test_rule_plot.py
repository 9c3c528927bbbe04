"""The picture of the rules: which conditions belong together, what they predict, and in which direction."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import pulse
from pulse import Absent, AtLeast, Condition, Ever, Last, Window
from pulse._model.estimator import rule_set_of
from pulse._plots import lag_plot, save_lag_plot
from pulse._plots.bands import MAX_RULES
from pulse._plots.style import FALLS, RISES
from tests.pulse.logs import alarm_log, shifted


def with_rules(*changes):
    """A model whose rules are the alarm's, each with these fields replaced."""
    model = pulse.CRF("y", 4).fit(alarm_log())
    rules = tuple(replace(model.features_[0], **change) for change in changes)
    model._fitted_rules = replace(rule_set_of(model), rules=rules)
    return model


def words(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def marks(figure):
    return {line.get_label(): line for line in figure.axes[1].lines}


def assert_legible(figure):
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw(renderer)
    boxes = [text.get_window_extent(renderer).padded(-1) for text in figure.axes[0].texts if text.get_text()]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_a_rules_conditions_lie_at_their_lags_around_its_number():
    figure = lag_plot(with_rules({"weight": 2.0}, {"conditions": (Condition("a", 4, 0),), "weight": -1.0}))
    drawn = marks(figure)
    first, second, other = (
        drawn[label] for label in ("a = 2 (3 steps earlier)", "b = on (1 step earlier)", "a = 0 (4 steps earlier)")
    )
    assert [mark.get_xdata()[0] for mark in (first, second, other)] == [3, 1, 4]
    assert [mark.get_color() for mark in (first, second, other)] == [RISES, RISES, FALLS]
    heights = {text.get_text(): text.get_position()[1] for text in figure.axes[0].texts}
    assert first.get_ydata()[0] < heights["1"] < second.get_ydata()[0] < heights["2"]
    assert heights["2"] == pytest.approx(other.get_ydata()[0])
    assert heights["▲ more likely"] < heights["▼ less likely"]
    assert [bar.get_width() for bar in figure.axes[2].patches] == [2, -1]


def test_windows_absences_counts_and_conditions_without_a_lag_look_different():
    conditions = [
        ("a", Window(2, 4), 0),
        ("a", Window(1, 3), Absent(1)),
        ("a", Window(1, 4), AtLeast(3, 2)),
        ("a", None, Ever(3)),
        ("b", None, Last("on")),
    ]
    figure = lag_plot(with_rules({"conditions": tuple(map(Condition._make, conditions)), "weight": 1.0}))
    drawn = marks(figure)
    assert list(drawn["a = 0 (2 to 4 steps earlier)"].get_xdata()) == [2, 4]
    assert drawn["no a = 1 (in the last 3 steps)"].get_color() == "white"
    assert list(drawn["a = 3 (earlier in this episode)"].get_xdata()) == [1, figure.axes[1].get_xlim()[0]]
    assert drawn["b = on (its last known value)"].get_linestyle() == ":"
    assert [text.get_text() for text in figure.axes[1].texts] == ["≥ 3×"]
    assert len(figure.legends[0].texts) == 3


def test_evidence_is_shown_where_a_rule_has_it():
    assert "Weight" in words(lag_plot(with_rules({"interval": None})))
    exception = {"weight": -1.0, "interval": (-math.inf, -0.5), "corrects": 0}
    figure = lag_plot(with_rules({"weight": 2.0, "interval": (1.5, 2.5)}, exception))
    assert {"Weight, with 95% interval", "+1.50 to +2.50", "only corrects rule 1"} <= set(words(figure))
    assert [list(line.get_xdata()) for line in figure.axes[2].lines[:2]] == [[1.5, 2.5], [-4, -0.5]]
    assert_legible(figure)


def test_a_weight_per_unit_is_kept_off_the_shared_scale():
    rng = np.random.default_rng(0)
    a = rng.integers(3, size=2_000)
    load = rng.normal(size=2_000)
    y = rng.normal(3 * shifted(load, 1, 0) - 5 * shifted(a == 1, 2))
    figure = lag_plot(pulse.Regressor("y", 2, scalars="load").fit({"a": a, "load": load, "y": y}))
    assert {"▲ higher", "▼ lower"} <= set(words(figure))
    assert sum(each.endswith(" per unit") for each in words(figure)) == 1
    assert [bar.get_width() for bar in figure.axes[2].patches] == [pytest.approx(-5, abs=0.2)]


def test_it_says_how_many_rules_are_not_shown():
    figure = lag_plot(with_rules(*[{}] * 40))
    assert any(f"{MAX_RULES} of 40 rules; {40 - MAX_RULES} not shown" in each for each in words(figure))
    assert_legible(figure)


def test_it_says_so_if_there_are_no_rules():
    assert lag_plot(with_rules()).get_suptitle().startswith("No rules")


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_long_and_odd_labels_stay_text(suffix, tmp_path):
    odd = Condition("b", 2, "$\\bad{$\x1b" + "W" * 500)
    model = with_rules({"conditions": (odd, Condition("a", 1, 0)), "outcome": (odd._replace(lag=0),)})
    save_lag_plot(model, tmp_path / f"rules.{suffix}")
    figure = lag_plot(model)
    assert any(r"$\bad{$\x1b" in each and each.endswith("(2 steps earlier)") for each in words(figure))
    assert_legible(figure)
