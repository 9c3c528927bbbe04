"""The conditional random field: its objectives for the discovery loop, and the fitted model."""
