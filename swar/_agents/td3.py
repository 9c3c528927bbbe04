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
from swar._envs.rollout import Rollout
from swar._envs.stepping import Env, Stepper, stepper_for
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import blaming_the_caller
from swar._parts.settings import draw_seed, resolve_device

_MAX_STATELESS_CALLS = 50  # in a row, each on one observation: that is a control loop which drops the state


class TD3:
    """An agent for continuous actions that uses every dimension: twin delayed deterministic policy gradients.

    `DynSWAR` and `TDSWAR` have the same update and methods, and also learn which action dimensions matter.

    Parameters
    ----------
    env
        A single environment, a Gymnasium vector environment in any autoreset mode, or a Stable-Baselines3 `VecEnv`.
        Actions are in a `Box` of floats with finite bounds, of any shape. Observations are in any space of fixed
        size, such as `Box`, `Discrete`, `Dict` or `Tuple`. Both have at most 10,000 values.
    seed
        Fixes the result, episodes included, for one machine and number of threads. None takes a fresh one.
    device
        "cpu", "cuda", "cuda:1", or "auto" for CUDA if there is one.
    config
        The settings of the update. By default, `TD3Config()`.

    Attributes
    ----------
    env : environment or None
        Where it learns. It is None for an agent that was loaded without one.
    seed : int
        The seed in use.
    device : torch.device
        The device in use.
    metadata : dict
        For your own use: anything that JSON can hold. It is saved and loaded with the agent.

    Notes
    -----
    Observations are flattened but not normalised, and there are no convolutions. A NaN or an infinity in an
    observation or a reward is an error. Values bootstrap through truncation, and never through termination.

    It looks for no delays. If an action dimension acts late, give it an environment in `PruneActions`.
    """

    def __init__(
        self, env: Env, seed: int | None = None, device: str | torch.device = "auto", config: TD3Config | None = None
    ) -> None:
        self._start(env, seed, device, config, Masking())

    def learn(self, total_timesteps: int) -> Self:
        """Act and learn for some more steps. A second call goes on from the first.

        Parameters
        ----------
        total_timesteps
            How many more transitions to take, those of the warm-up included. A vector environment may add a few.

        Returns
        -------
        TD3
            This agent.
        """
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
        """Choose an action, as a model of Stable-Baselines3 does, so that its `evaluate_policy` works.

        Parameters
        ----------
        observation
            One observation, or a batch.
        state
            What the last call returned, or None at an episode's start. It matters only to a `DynSWAR` that has
            found a late dimension.
        episode_start
            For a batch: a boolean for each row, true where an episode has just begun.
        deterministic
            If False, add exploration noise to the dimensions in use.

        Returns
        -------
        action : numpy.ndarray
            One action, or a batch. Masked dimensions rest at the middle of their range.
        state : numpy.ndarray or None
            For the next call. With a late dimension, it holds the pending commands, scaled to [−1, 1]. Otherwise
            it is `state`, unchanged.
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
        """Say which action dimensions the agent uses in each state.

        Parameters
        ----------
        observations
            One observation, or a batch.

        Returns
        -------
        numpy.ndarray
            Booleans in the shape of one action, or of a batch.
        """
        interface = self._trainer.interface
        masks = self._trainer.masks(interface.inputs(observations))
        masks = masks.reshape(len(masks), *interface.bounds.space.shape)
        return masks if interface.layout.is_batch(observations) else masks[0]

    def q_values(self, observations: Any, actions: Any = None, state: Any = None) -> np.ndarray:
        """Estimate the discounted return of actions, by the lower of the two critics.

        Parameters
        ----------
        observations
            One observation, or a batch.
        actions
            One for each observation, in the environment's units. By default, the agent's own.
        state
            As in `predict`.

        Returns
        -------
        numpy.ndarray
            A value for each observation of a batch, or a single number for one.
        """
        interface = self._trainer.interface
        inputs = interface.inputs(observations, state)
        values = self._trainer.values(inputs, None if actions is None else interface.bounds.to_rows(actions))
        return values if interface.layout.is_batch(observations) else values[0]

    def evaluate(self, env: gym.Env, episodes: int = 10, seed: int = 0, max_steps: int = 10_000) -> np.ndarray:
        """Play episodes without noise, and without learning from them.

        Parameters
        ----------
        env
            A single environment. If it is the one that the agent learns in, the training episode starts again.
        episodes
            How many to play.
        seed
            The same seed gives the same starts.
        max_steps
            An episode is cut off after this many steps.

        Returns
        -------
        numpy.ndarray
            Each episode's sum of rewards.
        """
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
        """The transitions taken so far, those of the warm-up included."""
        return self._trainer.replay.added

    @property
    def config(self) -> TD3Config:
        """The agent's `TD3Config`. For other settings, make a new agent."""
        return self._trainer.config

    @config.setter
    def config(self, config: TD3Config) -> None:
        self._trainer.config = config

    def save(self, path: PathLike) -> None:
        """Write the agent, with its replay buffer, to a file that `swar.load` opens.

        An agent that is saved at an episode's end goes on, once loaded, exactly as the original would. The
        environment's own state is not saved, so unfinished episodes start again.

        Parameters
        ----------
        path
            The file to write or replace. If writing fails, an earlier file stays whole.
        """
        content = {"rng": self._rng.bit_generator.state, "metadata": self.metadata}
        save_archive(path, trainer_to_archive(self._trainer, content))

    def _start(
        self, env: Env, seed: int | None, device: str | torch.device, config: TD3Config | None, masking: Masking
    ) -> None:
        if not isinstance(config, TD3Config | None):
            raise TypeError(f"config must be a swar.TD3Config, not {config!r}.")
        stepper = stepper_for(env)
        interface = Interface.of(stepper)
        self._adopt(Trainer(interface, masking, config or TD3Config(), draw_seed(seed, "seed"), resolve_device(device)))
        self._learn_in(env, stepper)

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
        stepper = stepper_for(env)
        self._trainer.interface.adapt_to(Interface.of(stepper))
        self._learn_in(env, stepper)

    def _learn_in(self, env: Env, stepper: Stepper) -> None:
        interface = self._trainer.interface
        self._trainer.reserve_replay()
        self.env = env
        self._rollout = Rollout(stepper, interface.layout, interface.bounds, self._rng)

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
