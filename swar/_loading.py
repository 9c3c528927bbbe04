"""Opens any saved estimator or agent."""

from typing import Any

import torch

from swar._actions import selector
from swar._agents import td3
from swar._agents.dyn_swar import DynSWAR
from swar._agents.td_swar import TDSWAR
from swar._envs.rollout import Env
from swar._io.archive import load_archive
from swar._io.atomic import PathLike
from swar._selection import estimators

_NEWEST: dict[Any, int] = {
    estimators.InvaseClassifier: estimators.FORMAT_VERSION,
    estimators.InvaseRegressor: estimators.FORMAT_VERSION,
    selector.ActionSelector: selector.FORMAT_VERSION,
    td3.TD3: td3.FORMAT_VERSION,
    TDSWAR: td3.FORMAT_VERSION,
    DynSWAR: td3.FORMAT_VERSION,
}


def load(path: PathLike, env: Env | None = None, device: str | torch.device = "auto") -> Any:
    """Open what any `save` of this package wrote, in this release or an earlier one.

    `env` and `device` are for agents. Without `env`, an agent can predict but not learn.
    """
    archive = load_archive(path, {kind._KIND: version for kind, version in _NEWEST.items()})
    kind = next(kind for kind in _NEWEST if archive.kind == kind._KIND)
    if issubclass(kind, td3.TD3):
        return kind._from_archive(archive, env, device)
    if env is not None:
        raise ValueError(f"{path} holds a {archive.kind}, which is no agent and takes no env.")
    return kind._from_archive(archive)
