"""Finds which past events predict an outcome, and with what delay."""

from pulse import datasets
from pulse._basis import Basis
from pulse._crf.fitted import Rule
from pulse._crf.model import CRF, load
from pulse._crf.objective import CRFObjective
from pulse._data.history import History
from pulse._discovery import Objective, discover
from pulse._expansion import AllLags, Expansion, Gradual
from pulse._features import START, Condition, Feature

__all__ = [
    "CRF",
    "START",
    "AllLags",
    "Basis",
    "CRFObjective",
    "Condition",
    "Expansion",
    "Feature",
    "Gradual",
    "History",
    "Objective",
    "Rule",
    "datasets",
    "discover",
    "load",
]
