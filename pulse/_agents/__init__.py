"""Agents that act on temporally extended features, and the U-Tree agents that the paper compares them with."""
