"""Opens any saved estimator or agent."""

from typing import Any

import torch

from swar._actions import selector
from swar._agents import saving
from swar._agents.dyn_swar import DynamicsMasking, DynSWAR
from swar._agents.td3 import TD3, restore_agent
from swar._agents.td_swar import TDSWAR, ValueMasking
from swar._agents.trainer import Masking
from swar._envs.stepping import Env
from swar._io.archive import load_archive
from swar._io.atomic import PathLike
from swar._io.damage import restoring
from swar._parts.ambient import own_torch_settings
from swar._selection import base, estimators

_AGENTS: dict[str, tuple[type[TD3], type[Masking]]] = {
    Masking.kind: (TD3, Masking),
    ValueMasking.kind: (TDSWAR, ValueMasking),
    DynamicsMasking.kind: (DynSWAR, DynamicsMasking),
}
_NEWEST_FORMATS = {
    **dict.fromkeys(estimators.KINDS, base.FORMAT_VERSION),
    selector.KIND: selector.FORMAT_VERSION,
    **dict.fromkeys(_AGENTS, saving.FORMAT_VERSION),
}


def load(path: PathLike, env: Env | None = None, device: str | torch.device = "auto") -> Any:
    """Open a saved selector or agent.

    Files of this release and of any earlier one open. Loading runs no code from the file.

    Parameters
    ----------
    path
        A file that a `save` method of `swar` wrote, or the `checkpoint.swar` of `swar train`.
    env
        For an agent, the environment to go on learning in. Without it, the agent predicts but cannot learn, and its
        replay buffer takes no more memory than in the file.
    device
        For an agent, where it runs: `"cpu"`, `"cuda"`, `"cuda:1"`, or `"auto"` for CUDA if there is one.

    Returns
    -------
    InvaseClassifier, InvaseRegressor, ActionSelector, TD3, TDSWAR or DynSWAR
        What was saved.

    Raises
    ------
    ValueError
        If the file is damaged, was written by a newer release, or belongs to `pulse`.
    """
    archive = load_archive(path, _NEWEST_FORMATS)
    if env is not None and archive.kind not in _AGENTS:
        raise ValueError(f"{path} holds a {archive.kind}, which is no agent and takes no env.")
    with restoring(path), own_torch_settings():
        if archive.kind in _AGENTS:
            return restore_agent(*_AGENTS[archive.kind], archive, env, device)
        if archive.kind == selector.KIND:
            return selector.restore_selector(archive)
        return estimators.restore_estimator(archive)
