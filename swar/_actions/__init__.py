"""Which action dimensions matter, judged from logged transitions."""
