"""A log as the kernels take it: shards of events, with the outcome of each step."""
