"""The conditional random field: its likelihood, and the fitted model."""
