"""One kind of condition a file."""
