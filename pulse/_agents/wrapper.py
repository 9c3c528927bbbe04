"""Lends a model's memory to any agent."""

from functools import wraps
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate

from pulse._agents.mismatch import Model
from pulse._agents.parts import Parts
from swar._io.environments import autoreset_mode_of, final_observations


class TEFObservation(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """A Gymnasium wrapper that lends a model's memory to any agent.

    It adds to each observation which parts of the model's rules hold so far. An agent without a memory, such as a DQN,
    can then act on what happened earlier. The new observation is one float32 vector: the old one flattened (one-hot if
    it is discrete), then a 0 or 1 for each of `parts`. A step's cost does not grow with the episode. TEF is the PULSE
    paper's word for a rule: a temporally extended feature.

    Parameters
    ----------
    env
        A Gymnasium environment, or a Gymnasium vector environment, whose copies each get a memory of their own.
        For Stable-Baselines3's, wrap each copy:
        `make_vec_env(id, n, wrapper_class=pulse.TEFObservation, wrapper_kwargs={"model": model})`.
    model
        A `CRF`, a `Regressor` or an agent that was fitted to this environment's steps, as `collect` records them.
        Its horizon must be in steps, and it may have no scalars.

    Attributes
    ----------
    parts : list of tuple of Condition
        What each added number stands for: as much of a rule as can be known so far. Lags count back from the
        observation that the number comes with. So a rule on "cell 0, two steps before the reward" shows as cell 0 at
        lag 0 and then at lag 1, in time to act. The event of a window shows alone, at each lag until the window closes.
        A condition on the whole episode is one number.
    observation_space : gymnasium.spaces.Box
        The space of the new observations.

    Warns
    -----
    UserWarning
        If none of the model's rules is about the past, so that there is nothing to remember. Also if the model seems to
        be from another environment, as for `evaluate`.

    Examples
    --------
    This maze has four cells. It pays in cell 3, if the agent was in cell 0 two steps earlier.

    >>> import gymnasium as gym
    >>> import pulse
    >>> env = gym.make("pulse/DelayedMaze2x2-v0")
    >>> history = pulse.collect(env, 3_000)
    >>> model = pulse.CRF("reward", horizon=2).fit(history)
    >>> remembering = pulse.TEFObservation(env, model)
    >>> for part in remembering.parts[:2]:
    ...     print(part)
    (Condition(channel='observation', lag=1, value=0),)
    (Condition(channel='observation', lag=0, value=0),)

    Those two follow the four numbers for the cell:

    >>> remembering.reset()[0][:6]  # in cell 0
    array([1., 0., 0., 0., 0., 1.], dtype=float32)
    >>> remembering.step(3)[0][:6]  # in cell 1, a step after cell 0
    array([0., 1., 0., 0., 1., 0.], dtype=float32)
    """

    def __init__(self, env: gym.Env, model: Model) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(
                f"Expected a Gymnasium environment, not a {type(env).__name__}. For Stable-Baselines3, wrap each copy: "
                "make_vec_env(id, n, wrapper_class=pulse.TEFObservation, wrapper_kwargs={'model': model})."
            )
        gym.utils.RecordConstructorArgs.__init__(self, model=model, _disable_deepcopy=True)
        gym.Wrapper.__init__(self, env)
        self._parts = Parts(model, env.observation_space, env.action_space)
        self._state = 0
        self.parts = self._parts.conjunctions
        self.observation_space = self._parts.space

    # It shows the signature of __init__, but a copy is made without arguments, and a subclass may take others.
    @wraps(__init__, assigned=())  # type: ignore[misc]
    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> Any:
        return VectorTEFObservation(env, *arguments, **options) if isinstance(env, VectorEnv) else super().__new__(cls)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Reset the environment, and clear the memory.

        Parameters
        ----------
        seed, options
            Passed on to the environment.

        Returns
        -------
        tuple
            The extended observation, and the environment's `info`.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        self._state = self._parts.memory.start(observation)
        return self._parts.extended(observation, self._state), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take a step in the environment, and remember it.

        Parameters
        ----------
        action
            Passed on to the environment.

        Returns
        -------
        tuple
            The extended observation, and the environment's `reward`, `terminated`, `truncated` and `info`.
        """
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._state = self._parts.memory.step(self._state, action, observation, reward, bool(terminated))
        return self._parts.extended(observation, self._state), reward, terminated, truncated, info


class VectorTEFObservation(VectorWrapper):
    def __init__(self, env: VectorEnv, model: Model) -> None:
        super().__init__(env)
        self._parts = Parts(model, env.single_observation_space, env.single_action_space)
        self._mode = autoreset_mode_of(env)
        self._states = [0] * env.num_envs
        self._ended = np.zeros(env.num_envs, bool)
        self.parts = self._parts.conjunctions
        self.single_observation_space = self._parts.space
        self.observation_space = batch_space(self._parts.space, env.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        restarted = (options or {}).get("reset_mask", slice(None))  # read first: the environment removes it
        batch, info = self.env.reset(seed=seed, options=options)
        observations = list(iterate(self.env.observation_space, batch))
        for copy in np.arange(self.num_envs)[restarted]:
            self._states[copy] = self._parts.memory.start(observations[copy])
        self._ended[restarted] = False
        return self._extended(observations), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        batch, rewards, terminated, truncated, info = self.env.step(actions)
        observations = list(iterate(self.env.observation_space, batch))
        ended = np.logical_or(terminated, truncated)
        memory = self._parts.memory

        def stepped(copy: int, observation: Any) -> int:
            return memory.step(self._states[copy], actions[copy], observation, rewards[copy], bool(terminated[copy]))

        restarted = self._ended if self._mode is AutoresetMode.NEXT_STEP else np.zeros_like(ended)
        if self._mode is AutoresetMode.SAME_STEP:
            restarted = ended
            for copy, holder, key in final_observations(info, ended):
                holder[key] = self._parts.extended(holder[key], stepped(copy, holder[key]))
        for copy, observation in enumerate(observations):
            self._states[copy] = memory.start(observation) if restarted[copy] else stepped(copy, observation)
        self._ended = ended
        return self._extended(observations), rewards, terminated, truncated, info

    def _extended(self, observations: list[Any]) -> np.ndarray:
        return np.stack(list(map(self._parts.extended, observations, self._states)))
