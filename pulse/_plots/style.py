"""The colours and sizes that the panels share."""

from pulse._features import Rule

# Okabe and Ito's vermilion and blue, which colour-blind readers can tell apart.
RISES = "#d55e00"
FALLS = "#0072b2"
INK = "#1a1a1a"
MUTED = "#666666"
GRID = "#d9d9d9"
SHADE = "#f2f2f2"

TITLE_POINTS = 14
TEXT_POINTS = 10
SMALL_POINTS = 8.5


def colour_of(rule: Rule) -> str:
    return RISES if rule.weight > 0 else FALLS
