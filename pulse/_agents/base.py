"""What all four agents do alike: fit, learn by acting, act, show their rules and save."""

import math
import warnings
from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, ClassVar, Self

import gymnasium as gym
import pandas as pd

from pulse._agents.experience import Experience
from pulse._agents.knowledge import VERSION, AgentRule, Head, Knowledge
from pulse._agents.policies import Policy
from pulse._agents.stored_steps import PREFIX, steps_from_stored, steps_to_stored
from pulse._agents.trials import Trial, newest_unbeaten
from pulse._agents.turns import Turns
from pulse._agents.watch import Watch
from pulse._data.alphabet import STARTS
from pulse._data.history import History, source_of
from pulse._envs.channels import ACTION
from pulse._envs.recording import Steps
from pulse._execution.workers import say_nothing
from pulse._expansion import Gradual
from pulse._limits import MAX_ACTIONS, MAX_BINS, MAX_HORIZON, check_count
from pulse._model.parameters import raise_not_fitted
from pulse._rules.wording import conditions_in_words
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import require
from swar._io.printable import print_progress


class Agent(ABC):
    _KIND: ClassVar[str]
    _SETTINGS: ClassVar[tuple[str, ...]]  # those that a file keeps, beside the ones that all agents have

    def __init__(
        self,
        horizon: int,
        discount: float = 0.95,
        bins: int = 5,
        max_seconds: float | None = None,
        verbose: bool = False,
    ) -> None:
        self.horizon = horizon
        self.discount = discount
        self.bins = bins
        self.max_seconds = max_seconds
        self.verbose = verbose
        self._learned: Knowledge | None = None
        self._gathered: Steps | None = None  # by `learn`
        self._history: History | None = None  # those steps, or else a caller's, which no file or pickle has
        self._policy: Policy | None = None
        self._state: int | None = None
        self._check()

    def fit(self, history: History) -> Self:
        """Learn from steps that were recorded earlier.

        Parameters
        ----------
        history
            The steps, as `collect` records them. A `History` of your own works too: it needs the channels "action"
            and "reward", and may have "terminated". All others count as the observation. It must fit in memory, and
            have no `step`.

        Returns
        -------
        self
            The fitted agent. Call `reset` before it acts.
        """
        return self._fit_to(history, None)

    def refit(self, history: History) -> Self:
        """Learn from recorded steps, starting from the present rules and bins.

        Those that do not suit this history are dropped, so recent steps alone let the agent follow a world that
        changes. The U-Tree agents grow a new tree.

        Parameters
        ----------
        history
            The steps, as for `fit`.

        Returns
        -------
        self
            The fitted agent. Call `reset` before it acts.
        """
        return self._fit_to(history, self._learned)

    def learn(self, env: gym.Env, steps: int, seed: int = 0) -> Self:
        """Learn by acting in an environment.

        The agent acts, records and refits, in a dozen turns or so. Part of the time it follows its best policy. For the
        rest it explores, by heading for the situations and actions of which it has seen least. Each call goes on from
        the agent's model and `history_`, in a new episode. An error or Ctrl-C leaves the agent as its last turn did.

        Parameters
        ----------
        env
            A Gymnasium environment, with spaces as for `collect`. If earlier calls used one with another id, it is
            refused.
        steps
            How many actions to take in this call.
        seed
            Seeds the environment and the exploration.

        Returns
        -------
        self
            The fitted agent. Call `reset` before it acts.

        Warns
        -----
        UserWarning
            If the agent keeps a loaded model, because that came from more steps than it has gathered. A file holds
            the steps of `learn`, but not those of `fit`.

        Notes
        -----
        A refit can make the policy worse. So a call of 12,500 steps or more spends its last 4% on trying the last
        model. If an earlier one earned clearly more per step, the agent goes back to it.
        """
        self._check()
        if self._gathered:
            self._gathered.require_from(env)
        turns = Turns(env, self.history_, steps, seed)
        if self._learned is not None:
            turns.explorer.follow(self._acting, self._learned, self.history_)
        was_cut_short = False
        kept_model = False
        trials = []
        for turn in turns:
            self._gathered = turn.steps
            self._history = history = turn.steps.history()
            if self._learned is not None:
                trials.append(Trial(self._learned, turn.greedy_rewards))
                kept_model = turn.steps.n_steps < self._learned.n_steps  # a file may lack the steps of its model
            if turn.is_trial:
                self._end_with(newest_unbeaten(trials))
            elif not kept_model:
                was_cut_short |= self._fit(history, self._learned, is_a_turn=True).was_cut_short
                if turn.n_played < steps:
                    turns.explorer.follow(self._acting, self._knowledge, history)
            self._say(
                f"{turn.n_played:,} of {steps:,} steps: {turn.mean_reward:.4g} a step "
                f"{'without' if turn.is_trial else 'while'} exploring, {len(self.features_):,} features"
            )
        if was_cut_short:
            self._warn_of_time(stacklevel=3)
        if kept_model:
            warnings.warn(
                f"The agent kept its model, which is from {self._knowledge.n_steps:,} steps, since it has gathered "
                "fewer. Learn on, or call refit(agent.history_) to go by the new steps alone.",
                stacklevel=2,
            )
        return self

    @property
    def history_(self) -> History | None:
        """The steps of the last `fit` or `refit`, and all that `learn` has gathered since.

        It is a `History` in the form of `collect`, or None if the agent has no steps.
        """
        if self._history is None and self._gathered:
            self._history = self._gathered.history()
        return self._history

    def reset(self, observation: Any) -> None:
        """Begin an episode, and forget the last one.

        Parameters
        ----------
        observation
            What the environment's `reset` returned.
        """
        self._state = self._acting.memory.start(observation)

    def act(self) -> Any:
        """Choose the best action for the episode so far.

        This changes nothing in the agent. Tell it what happened with `observe`.

        Returns
        -------
        action
            The best of the actions that were seen in training.
        """
        return self._knowledge.alphabets[ACTION].labels[self._acting.choose(self._present())]

    def observe(self, action: Any, observation: Any, reward: float) -> None:
        """Take note of one step of the episode. The agent remembers it, but does not learn from it.

        Parameters
        ----------
        action
            The action that was taken. It need not be the agent's choice.
        observation
            The observation that followed.
        reward
            The reward that followed.
        """
        self._state = self._acting.memory.step(self._present(), action, observation, reward)

    def action_values(self) -> dict[Any, float]:
        """Estimate what each action is worth at this point of the episode.

        Returns
        -------
        dict
            From each action to its expected sum of discounted rewards.
        """
        values = self._acting.values(self._present()).tolist()
        return dict(zip(self._knowledge.alphabets[ACTION].labels, values, strict=True))

    @property
    def features_(self) -> list[AgentRule]:
        """The learned rules, as a list of named tuples. Intercepts are left out.

        Each has `conditions` and `outcome`, which are tuples of `Condition`; `weight`, which is added to the outcome's
        score where all the conditions hold; and `support`, the number of training steps on which they do. The agent's
        class says what its outcomes and scores are.
        """
        return [rule for head in self._knowledge.heads for rule in head.rules]

    def rules(self) -> pd.DataFrame:
        """Put the learned rules in words.

        Returns
        -------
        pandas.DataFrame
            A row for each of `features_`, with the columns `rule`, `weight` and `support`.
        """
        rows = []
        for rule in self.features_:
            conditions = " and ".join(conditions_in_words(rule.conditions, None)) or "always"
            rows.append((f"{conditions} → {self._effect(rule)}", rule.weight, rule.support))
        return pd.DataFrame(rows, columns=["rule", "weight", "support"])

    def save(self, path: PathLike) -> None:
        """Write the agent to a file that `pulse.load` opens.

        The file has the agent's memory of the running episode. After `learn` it has `history_` too, so a loaded agent
        can learn on. It does not have a history that was only given to `fit` or `refit`.

        Parameters
        ----------
        path
            The file to write, such as "agent.safetensors".
        """
        content, arrays = self._knowledge.to_stored()
        names = ("horizon", "discount", "bins", "max_seconds", *self._SETTINGS)
        content["settings"] = {name: getattr(self, name) for name in names}
        if self._gathered:
            content["history"], of_history = steps_to_stored(self._gathered)
            arrays |= of_history
        expansion = getattr(self, "expansion", None)
        content["stride"] = expansion.stride if isinstance(expansion, Gradual) else None
        content["memory"] = None if self._state is None else f"{self._state:x}"
        save_archive(path, Archive(self._KIND, VERSION, content, arrays))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_policy": None, "_history": None}  # the policy is compiled, and made again on demand

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from the first release lacks what `learn` brought."""
        vars(self).update({"max_seconds": None, "verbose": False, "_gathered": None, "_history": None} | state)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(horizon={self.horizon}, discount={self.discount})"

    @abstractmethod
    def _learn(self, experience: Experience, earlier: list[Head], watch: Watch) -> list[Head]: ...

    @abstractmethod
    def _make_policy(self, knowledge: Knowledge) -> Policy: ...

    @abstractmethod
    def _effect(self, rule: AgentRule) -> str:
        """What the rule's weight does, in words."""

    def _check(self) -> None:
        check_count("horizon", self.horizon, 1, MAX_HORIZON)
        check_count("bins", self.bins, 2, MAX_BINS)
        if not isinstance(self.discount, Real) or not 0 <= self.discount < 1:
            raise ValueError(f"discount must be at least 0 and below 1, not {self.discount!r}.")
        seconds = self.max_seconds
        if seconds is not None and (
            isinstance(seconds, bool) or not isinstance(seconds, Real) or not 0 < seconds < math.inf
        ):
            raise ValueError(f"max_seconds must be a number above 0, or None, not {seconds!r}.")

    def _check_saved(self) -> None:
        """The policy is made only to be tried, since the settings may yet be changed."""
        memory = self._make_policy(self._knowledge).memory
        state = self._state or 0
        require(state >= 0 and memory.due(state) <= memory.everything, "its memory is not that of its rules")
        for rule in {rule.outcome: rule for rule in self.features_}.values():
            self._effect(rule)  # fails on an outcome that this kind of agent cannot have

    def _fit_to(self, history: History, earlier: Knowledge | None) -> Self:
        self._check()
        watch = self._fit(history, earlier, is_a_turn=False)
        if history is not self._history:
            self._gathered = None
        self._history = history
        if watch.was_cut_short:
            self._warn_of_time(stacklevel=4)
        return self

    def _fit(self, history: History, earlier: Knowledge | None, is_a_turn: bool) -> Watch:
        watch = Watch(self.max_seconds, say_nothing if is_a_turn else self._say)
        experience = Experience(source_of(history), self.bins, earlier.alphabets if earlier else {}, is_a_turn)
        if experience.n_actions > MAX_ACTIONS:
            raise ValueError(f"The history has {experience.n_actions:,} actions; the limit is {MAX_ACTIONS:,}.")
        heads = self._learn(experience, earlier.heads if earlier else [], watch)
        alphabets = experience.alphabets | ({history.episode: STARTS} if history.n_episodes > 1 else {})
        n_steps = int(experience.acted.sum())
        self._adopt(Knowledge(alphabets, heads, experience.mean_rewards(), experience.starts(alphabets), n_steps))
        return watch

    def _end_with(self, best: Knowledge) -> None:
        if best is not self._learned:
            self._say(f"Going back to the model from {best.n_steps:,} steps, which earned clearly more.")
        self._adopt(best)

    def _adopt(self, knowledge: Knowledge) -> None:
        self._learned = knowledge
        self._policy = self._state = None

    def _say(self, message: str) -> None:
        if self.verbose:
            print_progress(message)

    def _warn_of_time(self, stacklevel: int) -> None:
        warnings.warn(
            f"A fit stopped at max_seconds={self.max_seconds:g}, and kept the best model that it had by then.",
            stacklevel=stacklevel,
        )

    @property
    def _knowledge(self) -> Knowledge:
        if self._learned is None:
            raise_not_fitted(self)
        return self._learned

    @property
    def _acting(self) -> Policy:
        if self._policy is None:
            self._policy = self._make_policy(self._knowledge)
        return self._policy

    def _present(self) -> int:
        if self._state is None:
            raise ValueError("No episode is running. Call reset(observation) first, and again after each fit.")
        return self._state


# The library's ways into an agent. They are no methods, since those would be public.


def knowledge_of(agent: Agent) -> Knowledge:
    return agent._knowledge  # noqa: SLF001


def known_steps(agent: Agent) -> int:
    """Those that its model is from."""
    return agent._learned.n_steps if agent._learned else 0  # noqa: SLF001


def restore_agent(cls: type[Agent], archive: Archive) -> Agent:
    content = archive.content
    expansion = {"expansion": Gradual(content["stride"])} if content["stride"] else {}
    agent = cls(**content["settings"] | expansion)
    arrays = dict(archive.arrays)
    if "history" in content:
        of_history = {name: arrays.pop(name) for name in archive.arrays if name.startswith(PREFIX)}
        agent._gathered = steps_from_stored(content["history"], of_history)
    agent._learned = Knowledge.from_stored(content, arrays, archive.version)
    agent._state = None if content["memory"] is None else int(content["memory"], 16)
    agent._check_saved()
    return agent
