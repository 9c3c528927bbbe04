"""Compares feature selectors on tables, by cross-validation."""
