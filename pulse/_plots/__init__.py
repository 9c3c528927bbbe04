"""The pictures of a model's rules, and of a graph."""

from pulse._plots.figure import lag_plot, save_lag_plot

__all__ = ["lag_plot", "save_lag_plot"]
