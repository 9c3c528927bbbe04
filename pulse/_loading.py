"""Opens any saved model or agent."""

from typing import Any

from pulse._agents import knowledge
from pulse._agents.crf_agent import CRFAgent
from pulse._agents.linear_q import LinearQAgent
from pulse._agents.utree_agents import UTreeModelAgent, UTreeValueAgent
from pulse._crf import storage
from pulse._crf.model import restore_crf
from pulse._io.archive import load_archive
from pulse._io.atomic import PathLike

_AGENTS = {agent._KIND: agent for agent in (CRFAgent, LinearQAgent, UTreeModelAgent, UTreeValueAgent)}


def load(path: PathLike) -> Any:
    """Open a saved model or agent. No code from the file is run."""
    archive = load_archive(path, {storage.KIND: storage.VERSION} | dict.fromkeys(_AGENTS, knowledge.VERSION))
    return _AGENTS[archive.kind]._restore(archive) if archive.kind in _AGENTS else restore_crf(archive)
