"""Orders all columns of a table, from the most useful to the least."""
