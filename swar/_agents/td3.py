"""The agent as its user sees it: a trainer joined to an environment."""

import warnings
from numbers import Integral
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch
from sklearn.utils import check_scalar

from swar._agents.config import TD3Config
from swar._agents.interface import Interface
from swar._agents.saving import trainer_from_archive, trainer_to_archive
from swar._agents.trainer import Masking, Trainer
from swar._envs.action_space import ActionBounds, continuous
from swar._envs.observation_space import ObservationLayout
from swar._envs.rollout import Rollout
from swar._envs.stepping import Env, stepper_for
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import blaming_the_caller
from swar._parts.settings import draw_seed, resolve_device

_MAX_STATELESS_CALLS = 50  # in a row, each on one observation: that is a control loop which drops the state


class TD3:
    """Twin delayed deterministic policy gradients, on a single or a vector environment with bounded Box actions.

    Parameters:
        seed: Fixes the result, episodes included. None takes a fresh one.
        device: "cpu", "cuda", "cuda:1", or "auto" for CUDA if there is one.

    Attributes:
        num_timesteps: The transitions learned from so far.
        metadata: Yours: anything that JSON can hold, saved and loaded with the agent.
    """

    def __init__(
        self, env: Env, seed: int | None = None, device: str | torch.device = "auto", config: TD3Config | None = None
    ) -> None:
        self._start(env, seed, device, config, Masking())

    def learn(self, total_timesteps: int) -> Self:
        """Take that many more steps; a vector environment may add a few. A second call goes on from the first."""
        goal = self.num_timesteps + int(check_scalar(total_timesteps, "total_timesteps", Integral, min_val=0))
        trainer = self._trainer
        rollout = self._rollout
        if rollout is None:
            raise ValueError("This agent has no environment to learn in. Open it with swar.load(path, env=env).")
        while self.num_timesteps < goal:
            rollout.show_pending(trainer.interface.queue)
            trainer.learn_from(rollout.step(trainer.explore if trainer.is_warm else rollout.random_actions))
        return self

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, Any]:
        """The action for an observation or a batch of them, and the state for the next call, as in Stable-Baselines3.

        Masked dimensions rest at the middle of their range. Unless `deterministic`, the others get exploration noise.
        With a late dimension, the state holds its pending commands: pass it back, and pass None, or `episode_start`,
        when an episode begins. Otherwise it is returned unchanged.
        """
        interface = self._trainer.interface
        inputs = interface.inputs(observation, state, episode_start)
        unit_actions = self._trainer.act(inputs, deterministic)
        if interface.queue.size:
            self._warn_if_stateless(state is None and len(inputs) == 1)
            state = interface.state_after(inputs, unit_actions)
        actions = interface.bounds.to_actions(unit_actions)
        return actions if interface.layout.is_batch(observation) else actions[0], state

    def action_mask(self, observations: Any) -> np.ndarray:
        """One boolean for each action dimension in each state: whether the agent uses it there."""
        interface = self._trainer.interface
        masks = self._trainer.masks(interface.inputs(observations))
        masks = masks.reshape(len(masks), *interface.bounds.space.shape)
        return masks if interface.layout.is_batch(observations) else masks[0]

    def q_values(self, observations: Any, actions: Any = None, state: Any = None) -> np.ndarray:
        """The lower of the two critics' values, for these actions or else the agent's own. `state` is `predict`'s."""
        interface = self._trainer.interface
        inputs = interface.inputs(observations, state)
        values = self._trainer.values(inputs, None if actions is None else interface.bounds.to_rows(actions))
        return values if interface.layout.is_batch(observations) else values[0]

    def evaluate(self, env: gym.Env, episodes: int = 10, seed: int = 0, max_steps: int = 10_000) -> np.ndarray:
        """The return of each episode, without noise. The same seed gives the same starts. Training is not touched,
        unless `env` is the training environment, whose episode then starts again."""
        if not isinstance(env, gym.Env):
            raise TypeError(f"Evaluate on a single environment, not {env!r}.")
        check_scalar(episodes, "episodes", Integral, min_val=1)
        check_scalar(max_steps, "max_steps", Integral, min_val=1)
        if self._rollout is not None and self.env is not None and env.unwrapped is self.env.unwrapped:
            self._rollout.restart()
        episode_seeds = np.random.default_rng(seed).integers(2**31, size=episodes).tolist()
        return np.array([self._play(env, episode_seed, max_steps) for episode_seed in episode_seeds])

    @property
    def num_timesteps(self) -> int:
        return self._trainer.replay.added

    @property
    def config(self) -> TD3Config:
        return self._trainer.config

    @config.setter
    def config(self, config: TD3Config) -> None:
        self._trainer.config = config

    def save(self, path: PathLike) -> None:
        """Write everything that learning needs to go on, replay included, to a file for `swar.load`."""
        content = {"rng": self._rng.bit_generator.state, "metadata": self.metadata}
        save_archive(path, trainer_to_archive(self._trainer, content))

    def _start(
        self, env: Env, seed: int | None, device: str | torch.device, config: TD3Config | None, masking: Masking
    ) -> None:
        if not isinstance(config, TD3Config | None):
            raise TypeError(f"config must be a swar.TD3Config, not {config!r}.")
        stepper = stepper_for(env)
        bounds = ActionBounds(continuous(stepper.action_space))
        interface = Interface(ObservationLayout.of(stepper.observation_space), bounds)
        self._adopt(Trainer(interface, masking, config or TD3Config(), draw_seed(seed, "seed"), resolve_device(device)))
        self._attach(env)

    def _adopt(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self.seed = trainer.seed
        self.device = trainer.device
        self.metadata: dict[str, Any] = {}
        self.env: Env | None = None
        self._rollout: Rollout | None = None
        self._rng = np.random.default_rng(trainer.seed)
        self._n_stateless_calls = 0

    def _attach(self, env: Env) -> None:
        interface = self._trainer.interface
        rollout = Rollout(env, self._rng)
        interface.check_suits(rollout.layout, rollout.bounds)
        self._trainer.reserve_replay()
        rollout.layout = interface.layout  # its parts may come in another order
        interface.bounds = rollout.bounds  # its floats may be of another type
        self.env = env
        self._rollout = rollout

    def _play(self, env: gym.Env, seed: int, max_steps: int) -> float:
        observation, _ = env.reset(seed=seed)
        state = None
        total = 0.0
        for _ in range(max_steps):
            action, state = self.predict(observation, state)
            observation, reward, terminated, truncated, _ = env.step(action)
            total += np.asarray(reward).item()
            if terminated or truncated:
                break
        self._n_stateless_calls = 0
        return total

    def _warn_if_stateless(self, is_stateless: bool) -> None:
        self._n_stateless_calls = self._n_stateless_calls + 1 if is_stateless else 0
        if self._n_stateless_calls == _MAX_STATELESS_CALLS:
            warnings.warn(
                "This agent has a late action dimension, and acts badly without its pending commands. "
                "Pass the state back: action, state = agent.predict(observation, state).",
                stacklevel=3,
            )


# For the rest of the package. As methods, these would be public.


def trainer_of(agent: TD3) -> Trainer:
    return agent._trainer  # noqa: SLF001


def attach_env(agent: TD3, env: Env) -> None:
    """Give a loaded agent its environment."""
    agent._attach(env)  # noqa: SLF001


def restore_agent(
    kind: type[TD3], masking_kind: type[Masking], archive: Archive, env: Env | None, device: str | torch.device
) -> TD3:
    with blaming_the_caller():
        device = resolve_device(device)
    agent = kind.__new__(kind)
    agent._adopt(trainer_from_archive(archive, masking_kind, device))  # noqa: SLF001
    agent.metadata = archive.content["metadata"]
    agent._rng.bit_generator.state = archive.content["rng"]  # noqa: SLF001
    if env is not None:
        try:
            trainer_of(agent).reserve_replay()
        except ValueError as error:  # the machine that saved it may have had the room
            raise MemoryError(error) from error
        with blaming_the_caller():
            attach_env(agent, env)
    return agent
