"""The names that `pulse` offers."""

import pulse.datasets as datasets
from pulse._agents.crf_agent import CRFAgent
from pulse._agents.evaluation import evaluate
from pulse._agents.linear_q import LinearQAgent
from pulse._agents.utree_agents import UTreeModelAgent, UTreeValueAgent
from pulse._agents.wrapper import TEFObservation
from pulse._basis import Basis
from pulse._conditions.kinds.absence import Absent
from pulse._conditions.kinds.age import Age
from pulse._conditions.kinds.count import AtLeast
from pulse._conditions.kinds.count_since import Since
from pulse._conditions.kinds.ever import Ever
from pulse._conditions.kinds.exact_count import Exactly
from pulse._conditions.kinds.first_value import First
from pulse._conditions.kinds.last_value import Last
from pulse._conditions.kinds.lead import Ahead
from pulse._conditions.kinds.symbol_set import OneOf
from pulse._crf.model import CRF
from pulse._crf.objective import CRFObjective
from pulse._data.history import History
from pulse._data.scalars import WindowFunction
from pulse._discovery import Objective, discover
from pulse._envs.rollout import collect
from pulse._expansion import AllLags, Expansion, Gradual
from pulse._features import START, Condition, Feature, Not, Rule, Scalar, Window
from pulse._forecasts.stream import Stream
from pulse._graph.graph import graph
from pulse._loading import load
from pulse._regression.model import Regressor
from pulse._search.certificate import Certificate

__all__ = [
    "CRF",
    "START",
    "Absent",
    "Age",
    "Ahead",
    "AllLags",
    "AtLeast",
    "Basis",
    "CRFAgent",
    "CRFObjective",
    "Certificate",
    "Condition",
    "Ever",
    "Exactly",
    "Expansion",
    "Feature",
    "First",
    "Gradual",
    "History",
    "Last",
    "LinearQAgent",
    "Not",
    "Objective",
    "OneOf",
    "Regressor",
    "Rule",
    "Scalar",
    "Since",
    "Stream",
    "TEFObservation",
    "UTreeModelAgent",
    "UTreeValueAgent",
    "Window",
    "WindowFunction",
    "collect",
    "datasets",
    "discover",
    "evaluate",
    "graph",
    "load",
]
