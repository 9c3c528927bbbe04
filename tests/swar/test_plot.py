import io

import numpy as np
import pytest

import swar


def labels(figure):
    figure.savefig(io.BytesIO())
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def test_bands_show_the_selected_columns_with_the_commonest_mask_first():
    masks = np.array([[0, 0, 1], [1, 0, 0], [1, 0, 0], [1, 0, 0]], bool)
    figure = swar.plot_masks(masks, [r"$\bad{$", "unused", "cost in $ and $"])
    image = figure.axes[0].images[0].get_array()
    assert labels(figure) == [r"$\bad{$", "cost in $ and $"]
    assert image.mean(axis=1).tolist() == [0.75, 0.25]
    assert image[:, 0].tolist() == [True, False]


def test_nothing_selected_and_too_much():
    assert labels(swar.plot_masks(np.zeros((5, 3)))) == []
    figure = swar.plot_masks(np.triu(np.ones((50, 50))))
    assert labels(figure) == [f"x{j}" for j in range(10, 50)]
    assert "the 40 commonest" in figure.axes[0].get_title("left")


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match="rows, columns"):
        swar.plot_masks([True, False])
    with pytest.raises(ValueError, match="1 names for 2 columns"):
        swar.plot_masks([[True, False]], ["a"])
