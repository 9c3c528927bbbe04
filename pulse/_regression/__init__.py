"""Discovery for a numeric target, by squared error."""
