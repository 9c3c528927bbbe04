"""Which events and channels precede which, for all targets at once."""
