"""Finds which inputs matter to an outcome, row by row."""
