"""Fitted rules: how they score rows, how they read, and how they are saved."""
