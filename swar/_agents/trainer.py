"""What an agent has learned and stored, and when it updates. It knows nothing of environments or files."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from swar._agents.config import TD3Config
from swar._agents.graphs import Captured
from swar._agents.interface import Interface
from swar._agents.learner import Learner, gaussian
from swar._agents.replay import Replay
from swar._envs.rollout import Steps
from swar._io.archive import Archive
from swar._parts.ambient import own_torch_settings


class Masking:
    """How an agent chooses its action dimensions. This one, plain TD3's, uses them all."""

    kind = "swar.TD3"  # of a saved agent
    explores_masked_dimensions = False

    def delays(self) -> np.ndarray | None:
        """As `Interface` takes them."""
        return None

    def new_learner(
        self, interface: Interface, config: TD3Config, weights: torch.Generator, noise: torch.Generator
    ) -> Learner:
        return Learner(interface.n_inputs, interface.n_actions, config, weights, noise)

    def after_warmup(self, trainer: "Trainer") -> None:
        """Called once, before the first update."""

    def after_update(self, trainer: "Trainer") -> None:
        """Called after each update."""

    def to_saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Content and arrays, to go beside the trainer's."""
        return {}, {}

    @classmethod
    def from_saved(cls, archive: Archive, interface: Interface) -> "Masking":
        """`interface` is the environment's, before any pruning."""
        return cls()


class Trainer:
    """Its methods take and give NumPy rows, as `Interface` lays them out.

    Attributes:
        updates: How many there have been.
        is_warm: Whether the warm-up is over.
    """

    @own_torch_settings()
    def __init__(
        self,
        interface: Interface,
        masking: Masking,
        config: TD3Config,
        seed: int,
        device: torch.device,
        updates: int = 0,
    ) -> None:
        self.masking = masking
        self.config = config
        self.seed = seed
        self.device = device
        self.updates = updates
        self.is_warm = False
        self._build(interface, Replay(config.buffer_size, interface.n_inputs, interface.n_actions))

    def __getstate__(self) -> dict[str, Any]:
        """A captured graph holds the addresses of the original's tensors, so a copy captures its own."""
        return vars(self) | {"_update_steps": {}}

    @own_torch_settings()
    def reserve_replay(self) -> None:
        self.replay.reserve(self.device)

    @own_torch_settings()
    def learn_from(self, steps: Steps) -> None:
        """Store them and, once the warm-up is over, update once for each."""
        self.replay.reserve(self.device)
        self.replay.add(steps._replace(actions=steps.actions[:, self.interface.kept]))
        if not self.is_warm and self.replay.added >= self.config.warmup:
            self.masking.after_warmup(self)
            self.is_warm = True
        while self.updates < self.replay.added - self.config.warmup:
            self.update()

    def update(self) -> None:
        with_actor = (self.updates + 1) % self.config.policy_delay == 0
        if with_actor not in self._update_steps:
            self._update_steps[with_actor] = self._new_update_step(with_actor)
        self._update_steps[with_actor]()
        self.updates += 1
        self.masking.after_update(self)

    def prune(self, delays: np.ndarray) -> None:
        """Start again with networks for these delays. The old replay is gone before the new one takes its memory."""
        interface = Interface(self.interface.layout, self.interface.bounds, delays)
        self._build(interface, self.replay.pruned(interface.kept, interface.queue))

    @own_torch_settings()
    def explore(self, inputs: np.ndarray) -> np.ndarray:
        rows = self._tensor(inputs)
        actions = self._policy(rows, self.learner.noise)
        return self._widened(actions if self.masking.explores_masked_dimensions else self.learner.masked(rows, actions))

    @own_torch_settings()
    def act(self, inputs: np.ndarray, deterministic: bool) -> np.ndarray:
        """Its noise has a stream of its own, so that predicting does not change what is learned."""
        rows = self._tensor(inputs)
        actions = self._policy(rows, None if deterministic else self._prediction_noise)
        return self._widened(self.learner.masked(rows, actions))

    @own_torch_settings()
    def masks(self, inputs: np.ndarray) -> np.ndarray:
        rows = self._tensor(inputs)
        return self._widened(self.learner.masks(rows, self._policy(rows))).astype(bool)

    @own_torch_settings()
    def values(self, inputs: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        """The values of these actions, which have all dimensions, or else of the policy's own."""
        rows = self._tensor(inputs)
        chosen = self._policy(rows) if actions is None else self._tensor(actions[:, self.interface.kept])
        if len(chosen) != len(rows):
            raise ValueError(f"There are {len(chosen)} actions for {len(rows)} observations.")
        return self.learner.values(rows, chosen).cpu().numpy()

    def dimensions_in_use(self, n_states: int) -> float:
        """The mean number of unmasked action dimensions, over that many states spread through the replay."""
        observations = self.replay.everything().observations
        stride = max(len(observations) // n_states, 1)
        return float(self.masks(observations[::stride].cpu().numpy()).sum(1).mean())

    def _build(self, interface: Interface, replay: Replay) -> None:
        rng = np.random.default_rng([self.seed, 1, self.updates])  # a stream apart from the episodes'
        noise_seed, prediction_seed, weights_seed = rng.integers(2**63, size=3).tolist()
        noise = torch.Generator(self.device).manual_seed(noise_seed)
        weights = torch.Generator().manual_seed(weights_seed)
        self.learner = self.masking.new_learner(interface, self.config, weights, noise)
        self.interface = interface
        self.replay = replay
        self._prediction_noise = torch.Generator(self.device).manual_seed(prediction_seed)
        self._update_steps: dict[bool, Callable[[], None]] = {}  # by whether they update the actor too

    def _new_update_step(self, with_actor: bool) -> Callable[[], None]:
        self.replay.reserve(self.device)
        step = partial(self.learner.update, self.replay, with_actor)
        is_captured = self.config.cuda_graph and self.device.type == "cuda"
        return Captured(step, self.learner.generators, self.device) if is_captured else step

    def _policy(self, observations: Tensor, noise: torch.Generator | None = None) -> Tensor:
        actions = self.learner.policy(observations)
        if noise is None:
            return actions
        return (actions + gaussian(actions, self.config.exploration_noise, noise)).clamp(-1, 1)

    def _widened(self, values: Tensor) -> np.ndarray:
        wide = self.interface.widened(values.cpu().numpy())
        if not np.isfinite(wide).all():
            raise ValueError(
                "The policy has diverged to NaN. Scale the observations and rewards, or lower learning_rate."
            )
        return wide

    def _tensor(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(rows).to(self.device, torch.float32)
