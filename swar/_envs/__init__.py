"""Environments, wrappers, and the stepping of any environment. Nothing here needs torch."""
