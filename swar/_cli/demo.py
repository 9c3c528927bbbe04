"""`swar demo`"""

import swar
from swar._cli.options import Plot, Seed
from swar._cli.output import describe_masks, draw_masks, print_masks
from swar._io.atomic import check_picture
from swar._io.terminal import results

_ROWS = 10_000


def demo(seed: Seed = 0, plot: Plot = None) -> None:
    """Recover a planted answer: 7 of 100 columns matter, and which of them depends on the row."""
    check_picture(plot)
    results.print(
        f"The table has {_ROWS:,} rows and 100 columns. Where X11 is negative the label depends on X1·X2, and "
        "elsewhere on the squares of X3 to X6. The other 93 columns are noise. The selector is told none of this."
    )
    X, y, truth = swar.datasets.make_syn("syn4", 2 * _ROWS, 100, random_state=seed)
    names = [f"X{j + 1}" for j in range(X.shape[1])]
    selector = swar.InvaseClassifier(random_state=seed, verbose=True).fit(X[:_ROWS], y[:_ROWS])
    masks = selector.select(X[_ROWS:])

    print_masks(describe_masks(masks, names))
    tpr, fdr = swar.metrics.tpr_fdr(truth[_ROWS:], masks)
    results.print(
        f"\nOn {_ROWS:,} new rows it finds {tpr:.1f}% of the values that matter; {fdr:.1f}% of its picks are false."
    )
    results.print("Try your own table: swar select TABLE --target COLUMN")
    if plot is not None:
        draw_masks(masks, names, plot)
