"""The agent: it acts, stores, updates and saves. The update itself is in `learner`."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
import torch
from sklearn.utils import check_scalar
from torch import Tensor

from swar._agents.config import TD3Config
from swar._agents.graphs import Captured
from swar._agents.learner import Learner, gaussian
from swar._agents.replay import Replay
from swar._envs.rollout import Env, Rollout, rollout_for
from swar._envs.spaces import ActionBounds, ObservationLayout
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import COUNT, blaming_the_caller, require, require_array, require_fields
from swar._parts.saved_weights import require_not_diverged, require_weights_for
from swar._parts.settings import draw_seed, resolve_device, settings_from_json

KIND = "swar.TD3"
FORMAT_VERSION = 1
_MAX_UPDATES_DUE = 65_536  # an interrupted `learn` leaves at most one for each copy of the environment


class TD3:
    """Twin delayed deterministic policy gradients, on a single or a vector environment with bounded Box actions.

    Parameters:
        seed: Fixes the result, episodes included. None takes a fresh one.
        device: "cpu", "cuda", "cuda:1", or "auto" for CUDA if there is one.

    Attributes:
        num_timesteps: The transitions learned from so far.
        metadata: Yours: anything that JSON can hold, saved and loaded with the agent.
    """

    _KIND: ClassVar[str] = KIND
    _EXPLORES_ALL_DIMENSIONS: ClassVar[bool] = False
    _warm: bool  # whether the warm-up is over

    def __init__(
        self, env: Env, seed: int | None = None, device: str | torch.device = "auto", config: TD3Config | None = None
    ) -> None:
        self._start(seed, device, config)
        self.env: Env | None = env
        self._rollout: Rollout | None = rollout_for(env, self._rng)
        self._layout = self._rollout.layout
        self._bounds = self._rollout.bounds
        self._build(self._dimensions_kept())

    @torch.inference_mode(False)
    def learn(self, total_timesteps: int) -> Self:
        """Take that many more steps; a vector environment may add a few. A second call goes on from the first."""
        goal = self.num_timesteps + check_scalar(total_timesteps, "total_timesteps", Integral, min_val=0)
        if self._rollout is None:
            raise ValueError("This agent has no environment to learn in. Open it with swar.load(path, env=env).")
        while self.num_timesteps < goal:
            steps = self._rollout.step(self._explore if self._warm else self._rollout.random_actions)
            self._replay.add(steps._replace(actions=steps.actions[:, self._kept]))
            if not self._warm and self.num_timesteps >= self.config.warmup:
                self._end_warmup()
                self._warm = True
            while self._updates < self.num_timesteps - self.config.warmup:
                self._update()
        return self

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, Any]:
        """The action for an observation or a batch of them, and `state` unchanged, as in Stable-Baselines3.

        Masked dimensions rest at the middle of their range. Unless `deterministic`, the others get exploration noise.
        """
        observations = self._observations(observation)
        actions = self._policy(observations, None if deterministic else self._prediction_noise)
        masked = self._learner.masked(observations, actions)
        in_space = self._bounds.to_actions(self._widened(masked))
        return in_space if self._layout.is_batch(observation) else in_space[0], state

    def action_mask(self, observations: Any) -> np.ndarray:
        """One boolean for each action dimension in each state: whether the agent uses it there."""
        rows = self._observations(observations)
        masks = self._widened(self._learner.masks(rows, self._policy(rows))).astype(bool)
        masks = masks.reshape(len(masks), *self._bounds.space.shape)
        return masks if self._layout.is_batch(observations) else masks[0]

    def q_values(self, observations: Any, actions: Any = None) -> np.ndarray:
        """The lower of the two critics' values, for these actions or else the agent's own."""
        rows = self._observations(observations)
        if actions is None:
            chosen = self._policy(rows)
        else:
            unit_actions = self._bounds.to_rows(actions)
            chosen = self._tensor(unit_actions[:, self._kept])
        if len(chosen) != len(rows):
            raise ValueError(f"There are {len(chosen)} actions for {len(rows)} observations.")
        values = self._learner.values(rows, chosen).cpu().numpy()
        return values if self._layout.is_batch(observations) else values[0]

    def evaluate(self, env: gym.Env, episodes: int = 10, seed: int = 0, max_steps: int = 10_000) -> np.ndarray:
        """The return of each episode, without noise. The same seed gives the same starts. Training is not touched,
        unless `env` is the training environment, whose episode then starts again."""
        if not isinstance(env, gym.Env):
            raise TypeError(f"Evaluate on a single environment, not {env!r}.")
        returns = np.zeros(check_scalar(episodes, "episodes", Integral, min_val=1))
        check_scalar(max_steps, "max_steps", Integral, min_val=1)
        if self._rollout is not None and self.env is not None and env.unwrapped is self.env.unwrapped:
            self._rollout.restart()
        episode_seeds = np.random.default_rng(seed).integers(2**31, size=episodes).tolist()
        for episode, episode_seed in enumerate(episode_seeds):
            observation, _ = env.reset(seed=episode_seed)
            for _step in range(max_steps):
                observation, reward, terminated, truncated, _ = env.step(self.predict(observation)[0])
                returns[episode] += np.asarray(reward).item()
                if terminated or truncated:
                    break
        return returns

    @property
    def num_timesteps(self) -> int:
        return self._replay.added

    def save(self, path: PathLike) -> None:
        """Write everything that learning needs to go on, replay included, to a file for `swar.load`."""
        require_not_diverged(self._learner)
        arrays = self._learner.arrays() | {"replay": self._replay.filled}
        content = self._settings() | {
            "seed": self.seed,
            "device": self.device.type,
            "observations": self._layout.to_json(),
            "actions": self._bounds.to_json(),
            "kept": self._kept,
            "steps": self.num_timesteps,
            "updates": self._updates,
            "warm": self._warm,
            "rng": self._rng.bit_generator.state,
            "streams": self._learner.streams(),
            "metadata": self.metadata,
        }
        host_arrays = {name: values.cpu().numpy() for name, values in arrays.items()} | self._own_arrays()
        save_archive(path, Archive(self._KIND, FORMAT_VERSION, content, host_arrays))

    # The steps that TD-SWAR and Dyn-SWAR change.

    def _new_learner(self, weights: torch.Generator, noise: torch.Generator) -> Learner:
        return Learner(self._layout.size, len(self._kept), self.config, weights, noise)

    def _end_warmup(self) -> None:
        """Called once, before the first update."""

    def _update(self) -> None:
        critics_only, with_actor = self._update_steps
        actor_is_due = (self._updates + 1) % self.config.policy_delay == 0
        update = with_actor if actor_is_due else critics_only
        update()
        self._updates += 1

    def _settings(self) -> dict[str, Any]:
        return {"config": asdict(self.config)}

    def _own_arrays(self) -> dict[str, np.ndarray]:
        return {}

    def _restore_own(self, archive: Archive) -> None:
        """Undo a subclass's `_settings` and `_own_arrays`."""

    def _dimensions_kept(self) -> list[int]:
        return list(range(self._bounds.size))

    def _start(self, seed: int | None, device: str | torch.device, config: TD3Config | None) -> None:
        if not isinstance(config, TD3Config | None):
            raise TypeError(f"config must be a swar.TD3Config, not {config!r}.")
        self.seed = draw_seed(seed, "seed")
        self.device = resolve_device(device)
        self.config = config or TD3Config()
        self.metadata: dict[str, Any] = {}
        self._rng = np.random.default_rng(self.seed)
        self._updates = 0
        self._warm = False

    @torch.inference_mode(False)
    def _build(self, kept: list[int], replay: Replay | None = None) -> None:
        """New networks for these action dimensions."""
        self._kept = kept
        self._replay = replay or Replay(self.config.buffer_size, self._layout.size, len(kept), self.device)
        rng = np.random.default_rng([self.seed, 1, self._updates])  # a stream apart from the episodes'
        noise_seed, prediction_seed, weights_seed = rng.integers(2**63, size=3).tolist()
        noise = torch.Generator(self.device).manual_seed(noise_seed)
        self._prediction_noise = torch.Generator(self.device).manual_seed(prediction_seed)
        self._learner = self._new_learner(torch.Generator().manual_seed(weights_seed), noise)
        self._update_steps = [self._update_step(with_actor) for with_actor in (False, True)]

    @torch.inference_mode(False)
    def _restore(self, archive: Archive, env: Env | None, device: str | torch.device) -> None:
        """What a loaded agent does in place of `__init__`."""
        content = archive.content
        require_fields(content, seed=COUNT, device=str, steps=COUNT, updates=COUNT, warm=bool)
        require_fields(content["config"], batch_size=int)  # the config would take True, but torch does not
        with blaming_the_caller():
            device = resolve_device(device)
        self._start(content["seed"], device, settings_from_json(TD3Config, content["config"]))
        self._layout = ObservationLayout.from_json(content["observations"])
        self._bounds = ActionBounds.from_json(content["actions"])
        self.env = None
        self._rollout = None
        self._updates = content["updates"]
        n_due = content["steps"] - self.config.warmup - self._updates
        require(n_due <= _MAX_UPDATES_DUE, "it has too few updates for its steps")
        self._warm = content["warm"]
        self.metadata = content["metadata"]
        self._restore_own(archive)
        kept = self._dimensions_kept()
        require(content["kept"] == kept, f"it cannot have kept the dimensions {content['kept']!r:.60}")
        require_weights_for([self._layout.size, *self.config.hidden, len(kept)], archive.arrays, "actor.weights")
        self._build(kept, self._saved_replay(archive, len(kept)))
        of_others = {"replay", *self._own_arrays()}
        self._learner.restore({name: values for name, values in archive.arrays.items() if name not in of_others})
        if content["device"] == self.device.type:  # other kinds of device have other generators
            self._learner.restore_streams(content["streams"])
        if env is not None:
            with blaming_the_caller():
                self._attach(env)
        self._rng.bit_generator.state = content["rng"]

    def _saved_replay(self, archive: Archive, n_actions: int) -> Replay:
        steps = archive.content["steps"]
        try:
            replay = Replay(self.config.buffer_size, self._layout.size, n_actions, self.device)
        except ValueError as error:  # the machine that saved it may have had the room
            raise MemoryError(error) from error
        shape = (min(steps, self.config.buffer_size), replay.filled.shape[1])
        require_array(archive.arrays, "replay", shape, np.float32)
        replay.restore(torch.from_numpy(archive.arrays["replay"]), steps)
        return replay

    def _update_step(self, with_actor: bool) -> Callable[[], None]:
        step = partial(self._learner.update, self._replay, with_actor)
        captured = self.config.cuda_graph and self.device.type == "cuda"
        return Captured(step, self._learner.generators, self.device) if captured else step

    def _attach(self, env: Env) -> None:
        rollout = rollout_for(env, self._rng)
        if not rollout.bounds.has_same_ranges(self._bounds):
            raise ValueError(f"The agent acts in {self._bounds.space}, but the environment in {rollout.bounds.space}.")
        if set(rollout.layout.leaves) != set(self._layout.leaves):
            raise ValueError(
                f"The agent observes {self._layout.size} values, laid out as {self._layout.to_json()}, "
                f"but the environment gives {rollout.layout.to_json()}."
            )
        rollout.layout = self._layout
        self._bounds = rollout.bounds
        self.env = env
        self._rollout = rollout

    def _dimensions_in_use(self, states: int) -> float:
        observations = self._replay.everything().observations
        stride = max(len(observations) // states, 1)
        observations = observations[::stride]
        masks = self._learner.masks(observations, self._policy(observations))
        return masks.sum().item() / len(observations)

    def _explore(self, observations: np.ndarray) -> np.ndarray:
        rows = self._tensor(observations)
        actions = self._policy(rows, self._learner.noise)
        return self._widened(actions if self._EXPLORES_ALL_DIMENSIONS else self._learner.masked(rows, actions))

    def _policy(self, observations: Tensor, noise: torch.Generator | None = None) -> Tensor:
        actions = self._learner.policy(observations)
        if noise is None:
            return actions
        return (actions + gaussian(actions, self.config.exploration_noise, noise)).clamp(-1, 1)

    def _widened(self, values: Tensor) -> np.ndarray:
        """From the kept dimensions to all, on the host."""
        wide = np.zeros((len(values), self._bounds.size))
        wide[:, self._kept] = values.cpu().numpy()
        if not np.isfinite(wide).all():
            raise ValueError(
                "The policy has diverged to NaN. Scale the observations and rewards, or lower learning_rate."
            )
        return wide

    def _observations(self, observations: Any) -> Tensor:
        rows = self._layout.flatten(observations)
        if not np.isfinite(rows).all():
            raise ValueError("The observation holds NaN or infinity.")
        return self._tensor(rows)

    def _tensor(self, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(rows).to(self.device, torch.float32)


# For the rest of the package. As methods, these would be public.


def restore_agent(kind: type[TD3], archive: Archive, env: Env | None, device: str | torch.device) -> TD3:
    agent = kind.__new__(kind)
    agent._restore(archive, env, device)  # noqa: SLF001
    return agent


def attach_env(agent: TD3, env: Env) -> None:
    """Give a loaded agent its environment."""
    agent._attach(env)  # noqa: SLF001


def dimensions_in_use(agent: TD3, states: int) -> float:
    """The mean number of unmasked action dimensions, over that many states spread through the replay."""
    return agent._dimensions_in_use(states)  # noqa: SLF001
