"""From the columns of a log to the shards that the kernels read."""
