"""Opens any saved estimator or agent."""

from typing import Any

import torch

from swar._actions import selector
from swar._agents import dyn_swar, td3, td_swar
from swar._envs.rollout import Env
from swar._io.archive import load_archive
from swar._io.atomic import PathLike
from swar._io.damage import restoring
from swar._selection import base, estimators

_AGENTS = {td3.KIND: td3.TD3, td_swar.KIND: td_swar.TDSWAR, dyn_swar.KIND: dyn_swar.DynSWAR}
_NEWEST_FORMATS = {
    **dict.fromkeys(estimators.KINDS, base.FORMAT_VERSION),
    selector.KIND: selector.FORMAT_VERSION,
    **dict.fromkeys(_AGENTS, td3.FORMAT_VERSION),
}


def load(path: PathLike, env: Env | None = None, device: str | torch.device = "auto") -> Any:
    """Open what any `save` of this package wrote, in this release or an earlier one.

    `env` and `device` are for agents. Without `env`, an agent can predict but not learn.
    """
    archive = load_archive(path, _NEWEST_FORMATS)
    if env is not None and archive.kind not in _AGENTS:
        raise ValueError(f"{path} holds a {archive.kind}, which is no agent and takes no env.")
    with restoring(path):
        if archive.kind in _AGENTS:
            return td3.restore_agent(_AGENTS[archive.kind], archive, env, device)
        if archive.kind == selector.KIND:
            return selector.restore_selector(archive.content, archive.arrays)
        return estimators.restore_estimator(archive)
