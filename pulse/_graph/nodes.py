"""What a graph's nodes are, and what they are called."""

from collections.abc import Hashable

from pulse._data.source import Source


def node_name(channel: Hashable, value: object) -> str:
    return f"{channel}={value}"


def is_quiet_value(source: Source, channel: Hashable, value: object) -> bool:
    """In a column of flags, with 0 or 1 in most steps, False or 0 says that nothing happened."""
    if value != 0 or channel not in source.columns or channel in source.schema.attributes:
        return False
    counts = source.columns[channel].symbol_counts()
    return counts.keys() <= {0, 1} and 2 * sum(counts.values()) > source.n_steps
