"""Opens any saved model or agent."""

from typing import Any

from pulse._agents import knowledge
from pulse._agents.crf_agent import CRFAgent
from pulse._agents.linear_q import LinearQAgent
from pulse._agents.utree_agents import UTreeModelAgent, UTreeValueAgent
from pulse._crf.model import CRF
from pulse._model import storage
from pulse._regression.model import Regressor
from swar._io.archive import load_archive
from swar._io.atomic import PathLike

_MODELS = {model._KIND: model for model in (CRF, Regressor)}
_AGENTS = {agent._KIND: agent for agent in (CRFAgent, LinearQAgent, UTreeModelAgent, UTreeValueAgent)}


def load(path: PathLike, functions: storage.Functions | None = None) -> Any:
    """Open a saved model or agent. No code from the file is run: `functions` gives any that its rules use, by name."""
    archive = load_archive(path, dict.fromkeys(_MODELS, storage.VERSION) | dict.fromkeys(_AGENTS, knowledge.VERSION))
    if archive.kind in _AGENTS:
        return _AGENTS[archive.kind]._restore(archive)
    return _MODELS[archive.kind]._restore(archive, functions or {})
