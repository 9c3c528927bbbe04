"""The range of a dimension's delay. The wrappers and the command line need it without importing torch."""

DROPPED = -1  # in place of the delay of a dimension that has no effect
DEFAULT_HORIZON = 8
MAX_HORIZON = 100
