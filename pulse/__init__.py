"""Finds which past events predict an outcome, and with what delay."""
