"""How much less evidence there is where rows depend on each other. docs/method-pulse.md has the reasoning.

A *contrast* compares a feature's rows with the other rows of its parent. An *axis* is an order of the steps along
which neighbours may be alike, cut into *blocks*. A *witness* is as much evidence as one independent row gives.

`axes` and `fitted_axes` choose the axes, `sums` adds up a contrast's errors in their blocks, `scales` turns those sums
into variances, and `witnesses` decides. `timing` is a second look for short windows.
"""
