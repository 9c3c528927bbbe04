"""What a graph's nodes are, and what they are called."""

from collections.abc import Hashable

from pulse._data.source import Source, n_counted_steps


def node_name(channel: Hashable, value: object) -> str:
    return f"{channel}={value}"


def is_quiet_value(source: Source, channel: Hashable, value: object) -> bool:
    """In a column of flags, with 0 or 1 in most rows, False or 0 says that nothing happened."""
    if value != 0 or channel not in source.columns or channel in source.schema.attributes:
        return False
    counts = source.columns[channel].symbol_counts()
    n_values = sum(counts.values())
    # As a sparse log's only column, the numbers 0 and 1 are two kinds of event.
    are_kinds = value is not False and len(source.columns) == 1 and 2 * n_values <= n_counted_steps(source)
    return counts.keys() <= {0, 1} and 2 * n_values > source.n_events and not are_kinds
