"""`swar demo`"""

import pandas as pd

import swar
from swar._cli.findings import describe_ranking, describe_regimes, print_ranking, print_regimes
from swar._cli.output import draw_masks
from swar._cli.signatures import DemoOptions
from swar._io.atomic import check_picture
from swar._io.interrupts import exiting_on_ctrl_c
from swar._io.terminal import results

_ROWS = 10_000


def demo(options: DemoOptions) -> None:
    check_picture(options.plot)
    results.print(
        f"The table has {_ROWS:,} rows and 100 columns. Where X11 is negative the label depends on X1·X2, and "
        "elsewhere on the squares of X3 to X6. The other 93 columns are noise. The selector is told none of this."
    )
    with exiting_on_ctrl_c():
        from swar._selection.estimators import InvaseClassifier

    X, y, truth = swar.datasets.make_syn("syn4", 2 * _ROWS, 100, random_state=options.seed)
    names = [f"X{j + 1}" for j in range(X.shape[1])]
    table = pd.DataFrame(X, columns=names)
    selector = InvaseClassifier(random_state=options.seed, verbose=True).fit(table[:_ROWS], y[:_ROWS])
    masks = selector.select(table[_ROWS:])

    print_ranking(describe_ranking(selector, dict(zip(names, masks.mean(axis=0).tolist(), strict=True))))
    print_regimes(describe_regimes(selector))
    tpr, fdr = swar.metrics.tpr_fdr(truth[_ROWS:], masks)
    results.print()
    results.print(
        f"On {_ROWS:,} new rows it finds {tpr:.1f}% of the values that matter; {fdr:.1f}% of its picks are false."
    )
    results.print("Try your own table: swar select TABLE --target COLUMN")
    if options.plot is not None:
        draw_masks(masks, names, options.plot)
