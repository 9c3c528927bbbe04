"""A run's learning curve and its TensorBoard log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from swar._io.printable import escaped
from swar._training.plan import Plan

_BLUE = "#1f5fa8"


def plot_curve(results: pd.DataFrame, plan: Plan) -> Figure:
    figure = Figure(figsize=(7, 4.5), dpi=130, layout="constrained")
    returns, dimensions = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    steps = results["steps"]
    mean = results["return"]
    spread = results["return_std"]
    redundant = f" with {plan.redundant:,} redundant dimensions" if plan.redundant else ""
    returns.set_title(f"{plan.algo} on {escaped(plan.env)}{redundant}", loc="left", parse_math=False, wrap=True)
    returns.fill_between(steps, mean - spread, mean + spread, color=_BLUE, alpha=0.15, linewidth=0)
    returns.set_ylabel("Return, ± one deviation")
    dimensions.set(xlabel="Steps (the warm-up is grey)", ylabel="Dimensions\nin use")
    dimensions.set_xlim(0, 1.02 * steps.max())
    dimensions.set_ylim(0, 1.15 * max(results["dimensions"].max(), 1))
    dimensions.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    for axes, values in ((returns, mean), (dimensions, results["dimensions"])):
        axes.plot(steps, values, ".-", color=_BLUE, clip_on=False)
        axes.axvspan(0, plan.warmup, color="0.94", zorder=0)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


@contextmanager
def tensorboard(folder: Path, steps_done: int) -> Iterator[Callable[[dict[str, float]], None]]:
    """Logs results if TensorBoard is installed. It hides what an interrupted run logged after `steps_done`."""
    if find_spec("tensorboard") is None:
        yield lambda result: None
        return
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder), purge_step=steps_done + 1) as writer:

        def log(result: dict[str, float]) -> None:
            for name in ("return", "return_std", "dimensions"):
                writer.add_scalar(f"evaluation/{name}", result[name], result["steps"])
            writer.flush()

        yield log
