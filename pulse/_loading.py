"""Opens any saved model or agent."""

from typing import Any

from pulse._agents import knowledge
from pulse._agents.base import Agent, restore_agent
from pulse._agents.crf_agent import CRFAgent
from pulse._agents.linear_q import LinearQAgent
from pulse._agents.utree_agents import UTreeModelAgent, UTreeValueAgent
from pulse._crf.model import CRF
from pulse._forecasts import stream
from pulse._model.estimator import RuleModel, restore_model
from pulse._regression.model import Regressor
from pulse._rules import storage
from swar._io.archive import load_archive
from swar._io.atomic import PathLike
from swar._io.damage import restoring

_MODELS: dict[str, type[RuleModel[Any]]] = {"pulse.CRF": CRF, "pulse.Regressor": Regressor}
_AGENTS: dict[str, type[Agent]] = {
    "pulse.CRFAgent": CRFAgent,
    "pulse.LinearQAgent": LinearQAgent,
    "pulse.UTreeModelAgent": UTreeModelAgent,
    "pulse.UTreeValueAgent": UTreeValueAgent,
}


def load(path: PathLike, functions: storage.Functions | None = None) -> Any:
    """Open a saved model, stream or agent, without running any code from the file.

    Parameters
    ----------
    path
        A file that `save` wrote, in this release or an earlier one.
    functions
        The function of each `WindowFunction` that the rules use, by its name, since files hold no code.

    Returns
    -------
    CRF, Regressor, Stream or agent
        What was saved, ready for use.

    Raises
    ------
    ValueError
        If the file is damaged, is of a later format or of another kind, or needs a function that was not given.

    Examples
    --------
    >>> import tempfile
    >>> import pulse
    >>> log = pulse.datasets.planted_log(10_000, channels=3, symbols=4, horizon=4, rules=2).columns()
    >>> model = pulse.CRF("y", horizon=4).fit(log)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.safetensors")
    ...     loaded = pulse.load(f"{folder}/model.safetensors")
    >>> loaded.features_ == model.features_
    True
    """
    newest = dict.fromkeys([*_MODELS, stream.KIND], storage.VERSION) | dict.fromkeys(_AGENTS, knowledge.VERSION)
    archive = load_archive(path, newest)
    with restoring(path):
        if archive.kind == stream.KIND:
            return stream.restore_stream(archive, functions or {})
        if archive.kind in _AGENTS:
            return restore_agent(_AGENTS[archive.kind], archive)
        return restore_model(_MODELS[archive.kind], archive, functions or {})
