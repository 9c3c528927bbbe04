"""A trainer, on its way to a saved file and back."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from swar._actions.trajectories import NONE, chain
from swar._agents.config import TD3Config
from swar._agents.interface import Interface
from swar._agents.trainer import Masking, Trainer
from swar._envs.action_space import ActionBounds
from swar._envs.observation_space import ObservationLayout
from swar._io.archive import Archive
from swar._io.damage import COUNT, require, require_array, require_fields
from swar._parts.saved_weights import require_not_diverged, require_weights_for
from swar._parts.settings import settings_from_json

FORMAT_VERSION = 2
_MAX_UPDATES_DUE = 65_536  # an interrupted `learn` leaves at most one for each copy of the environment


def trainer_to_archive(trainer: Trainer, more_content: dict[str, Any]) -> Archive:
    require_not_diverged(trainer.learner)
    masking_content, masking_arrays = trainer.masking.to_saved()
    content = {
        "config": asdict(trainer.config),
        "seed": trainer.seed,
        "device": trainer.device.type,
        "observations": trainer.interface.layout.to_json(),
        "actions": trainer.interface.bounds.to_json(),
        "kept": trainer.interface.kept,
        "steps": trainer.replay.added,
        "updates": trainer.updates,
        "warm": trainer.is_warm,
        "streams": trainer.learner.streams(),
    }
    tensors = trainer.learner.arrays() | {"replay": trainer.replay.filled}
    arrays = {name: values.cpu().numpy() for name, values in tensors.items()} | {"gaps": trainer.replay.gaps}
    all_content = content | masking_content | more_content
    return Archive(trainer.masking.kind, FORMAT_VERSION, all_content, arrays | masking_arrays)


def trainer_from_archive(archive: Archive, masking_kind: type[Masking], device: torch.device) -> Trainer:
    content = archive.content
    require_fields(content, seed=COUNT, device=str, steps=COUNT, updates=COUNT, warm=bool)
    require_fields(content["config"], batch_size=int)  # the config would take True, but torch does not
    config = settings_from_json(TD3Config, content["config"])
    n_due = content["steps"] - config.warmup - content["updates"]
    require(n_due <= _MAX_UPDATES_DUE, "it has too few updates for its steps")

    layout = ObservationLayout.from_json(content["observations"])
    bounds = ActionBounds.from_json(content["actions"])
    masking = masking_kind.from_saved(archive, Interface(layout, bounds))
    interface = Interface(layout, bounds, masking.delays())
    require(content["kept"] == interface.kept.tolist(), f"it cannot have kept the dimensions {content['kept']!r:.60}")
    require_weights_for([interface.n_inputs, *config.hidden, interface.n_actions], archive.arrays, "actor.weights")
    trainer = Trainer(interface, masking, config, content["seed"], device, content["updates"])
    trainer.is_warm = content["warm"]

    n_rows = min(content["steps"], config.buffer_size)
    require_array(archive.arrays, "replay", (n_rows, trainer.replay.filled.shape[1]), np.float32)
    if archive.version == 1:
        archive = replace(archive, arrays=archive.arrays | {"gaps": _inferred_gaps(archive.arrays["replay"], trainer)})
    require_array(archive.arrays, "gaps", (n_rows,), np.int32)
    require((archive.arrays["gaps"] >= 0).all(), "a transition follows a later one")
    trainer.replay.restore(torch.from_numpy(archive.arrays["replay"]), archive.arrays["gaps"], content["steps"])

    not_the_learners = {"replay", "gaps", *masking.to_saved()[1]}
    trainer.learner.restore({name: values for name, values in archive.arrays.items() if name not in not_the_learners})
    if content["device"] == device.type:  # other kinds of device have other generators
        trainer.learner.restore_streams(content["streams"])
    return trainer


def _inferred_gaps(rows: np.ndarray, trainer: Trainer) -> np.ndarray:
    """Format 1 did not record the episodes. They are needed only until the warm-up ends."""
    if trainer.is_warm or not len(rows):
        return np.zeros(len(rows), np.int32)
    n_inputs = trainer.interface.n_inputs
    reached = rows[:, n_inputs + trainer.interface.n_actions :][:, :n_inputs]
    previous = chain(rows[:, :n_inputs], reached)
    return np.where(previous == NONE, 0, (np.arange(len(rows)) - previous) % len(rows)).astype(np.int32)
