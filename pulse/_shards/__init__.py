"""A log as the kernels take it: in shards, with the outcome of each step.

`encoded` makes the shards. A search sees each as a *part* (`parts`), which holds its events as bits (`bit_parts`) or
as lists (`event_parts`). Beside each part lie its `outcomes`, its `places` in the log, and a fit's `vectors`.

A step *counts* if a fit learns from its outcome; any other is only context. A *run* is consecutive steps that are
alike, and a *cell* is the rows of a shard that share a prediction and a class.
"""
