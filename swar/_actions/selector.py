"""`ActionSelector`, and its saved form."""

import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from swar._actions.delays import DEFAULT_HORIZON, DROPPED, MAX_HORIZON
from swar._actions.doubts import warn_of_doubts
from swar._actions.effects import find_effects
from swar._actions.evidence import Finding, as_table, findings_of_mask
from swar._actions.gate import ActionGate
from swar._actions.problem import lagged_problem_for
from swar._actions.reading import MAX_DIMENSIONS, Rows, keys_of, read_log, read_rows
from swar._actions.training import Found, train
from swar._actions.trajectories import Trajectories
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import optional, require, require_fields, require_names
from swar._parts.ambient import own_torch_settings
from swar._parts.saved_weights import load_weights, require_weights_for, weights_of
from swar._parts.settings import draw_seed, named_or_given, resolve_device
from swar._selection.fast.committee import Run
from swar._selection.fast.folds import MAX_ROWS
from swar._selection.progress import reporting
from swar._selection.recipes import FastRecipe, InvaseRecipe, Recipe, argument_from_json, argument_to_json

KIND = "swar.ActionSelector"
FORMAT_VERSION = 2
_BATCH_ROWS = 65_536  # that the gate sees at once

_PAPER_SETTINGS: dict[str, Any] = {"steps": 2_500, "batch_size": 256, "learning_rate": 3e-4, "batch_norm": False}
_FAST_RECIPE = FastRecipe(significance=1e-4, min_gain=0.001, steps=600)
_RECIPES: dict[str, Recipe] = {
    "fast": _FAST_RECIPE,
    "ic-invase": InvaseRecipe(penalty=0.2, **_PAPER_SETTINGS),
    "invase": InvaseRecipe(penalty=0.1, penalty_curriculum=False, proportion_curriculum=False, **_PAPER_SETTINGS),
}


def resolve_action_recipe(recipe: str | Recipe) -> Recipe:
    return named_or_given(recipe, _RECIPES)


def checked_horizon(horizon: int) -> int:
    return int(check_scalar(horizon, "horizon", Integral, min_val=0, max_val=MAX_HORIZON))


class ActionSelector(BaseEstimator):
    """Find, from logged transitions, the action dimensions that have an effect, and how many steps late.

    It needs no agent: a log of random actions is best. `PruneActions` then gives any agent the smaller action space.
    A dimension is dropped only if the log could have shown its effect. Otherwise it is kept with a warning, and
    `evidence` says why.

    Parameters
    ----------
    recipe
        How to decide. "fast" tests each dimension, at each delay, against the errors of a model of the dynamics.
        "ic-invase" and "invase" are the SWAR paper's selectors, which look for no delays and tend to keep useless
        dimensions. A `FastRecipe` or an `InvaseRecipe` gives other settings: see the notes.
    horizon
        The longest delay to look for, from 0 to 100 steps. A dimension that acts later than that is dropped, unless
        the reward charges for it: then it is kept with a delay of 0.
    random_state
        Fixes the result. None takes a fresh seed.
    device
        "cpu", "cuda", "cuda:1", or "auto" for CUDA if there is one.
    verbose
        Show a progress bar.

    Attributes
    ----------
    support_ : ndarray of bool
        For each dimension, whether it matters in any state.
    delays_ : ndarray of int
        For each dimension, the steps before it first moves the observation, or the reward if it moves only that.
        It is 0 for at once, and -1 for a dimension that is dropped.
    horizon_ : int
        The longest delay that was tested. It is less than `horizon` if the episodes are too short: each delay needs
        100 transitions that far into their episode.

    Notes
    -----
    The recipes' own defaults are for tables, so start from what the names mean here:

    - "fast" is `FastRecipe(significance=1e-4, min_gain=0.001, steps=600)`.
    - "ic-invase" is `InvaseRecipe(penalty=0.2, steps=2_500, batch_size=256, learning_rate=3e-4, batch_norm=False)`.
    - "invase" is the same, with `penalty=0.1` and both curricula off.

    Limits:

    - A dimension that matters only in states which the log never reaches is dropped. Log from a better policy with
      noise, or use `TDSWAR`.
    - Under a trained policy, useless dimensions often pass weakly. They are kept, with a doubt.
    - If a delay varies from step to step, or a motor responds gradually, the first response counts.
    - Three dimensions that act only as a product, with no trace of any one or two, are missed.
    - "fast" learns from 100,000 transitions at most, drawn in stretches of 1,000 rows.

    Examples
    --------
    >>> import gymnasium as gym
    >>> import swar
    >>> env = swar.RedundantActions(gym.make("Pendulum-v1"), 3)
    >>> selector = swar.ActionSelector(random_state=0).fit(*swar.random_transitions(env, 1_000))
    >>> selector.get_support()
    array([ True, False, False, False])
    >>> selector.delays_
    array([ 0, -1, -1, -1])
    >>> selector.evidence().loc[0, "moves"]
    'observation[2]'
    """

    def __init__(
        self,
        recipe: str | Recipe = "fast",
        *,
        horizon: int = DEFAULT_HORIZON,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        device: str | torch.device = "auto",
        verbose: bool = False,
    ) -> None:
        self.recipe = recipe
        self.horizon = horizon
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(
        self, observations: Rows, actions: ArrayLike, next_observations: Rows, rewards: ArrayLike | None = None
    ) -> Self:
        """Find the dimensions that matter in a log.

        Each argument has one entry for each transition. Or all begin with the axes (steps, environments), and the
        actions have a third, as in a replay buffer of Stable-Baselines3. Its unwritten rows are left out.

        Parameters
        ----------
        observations
            An array, a DataFrame, a dict of arrays or a list of dicts, with at most 10,000 values a transition.
        actions
            Continuous or discrete, with at most 10,000 dimensions.
        next_observations
            In the same form as `observations`. Named parts are matched by name. At an episode's end, give the true
            last observation, not the next reset's.
        rewards
            One column or several. With them, dimensions that move only a reward are kept too. So leave them out if
            every dimension has a cost.

        Returns
        -------
        ActionSelector
            This selector, fitted.

        Warns
        -----
        UserWarning
            If the log cannot tell whether a dimension matters, or its episodes seem broken.

        Notes
        -----
        Delays are traced within episodes, which are found from the log: a transition follows the one whose next
        observation is its observation. So rows may be shuffled, or come from several environments in turn, as long
        as no observation repeats. With discrete observations, keep each episode's rows together and in order.

        A random sample of rows breaks the episodes, and hides delays. So does reading the sensors once for
        `next_observations` and again for `observations`. A very thin sample may get no warning: check `horizon_`.

        Without `rewards`, one robot's matrices can look like a replay buffer. To be sure, flatten them.
        """
        return self._fit(read_log(observations, actions, next_observations, rewards), keys_of(observations))

    def evidence(self) -> pd.DataFrame:
        """Say why each dimension was kept or dropped.

        Returns
        -------
        pandas.DataFrame
            A row for each dimension, with these columns. The paper's recipes measure no strength and no score.

            - `kept`, `delay`: as in `support_` and `delays_`.
            - `strength`: for the first value under `moves`, the share of the variance of its change that this
              dimension explains.
            - `moves`: the values of the observation, and the rewards, that it moves most.
            - `score`: the test statistic over its threshold. Above 1 the dimension is kept. Useless ones score
              about 0.5.
            - `near_threshold`: whether the score is from 0.75 to 1.5, so that another log might decide otherwise.
              Log more steps.
            - `doubt`: why this log cannot tell, or "" if it can.

        Notes
        -----
        A dimension with a doubt is kept. The doubts are:

        "untested"
            It never varies, or the state and the other dimensions leave it too little freedom to show an effect.
            Add independent noise to each dimension.
        "follows the state"
            A policy chose it, and its effect is weak or shows at another delay too. The policy alone can cause
            that. Add more noise, or log random actions.
        "too smooth"
            Its own past fixes its value, so one delay cannot be told from another. It gets a delay of 0. Add
            independent noise to each step.
        "no effect in the log"
            No dimension shows one, or there are under 200 transitions. Log more steps.
        """
        check_is_fitted(self)
        return as_table(self._findings)

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Say which dimensions matter in any state.

        Parameters
        ----------
        indices
            Give the positions of those dimensions, instead of a mask.

        Returns
        -------
        numpy.ndarray
            One boolean for each dimension, or the positions.
        """
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    @own_torch_settings()
    def select(self, observations: Rows, actions: ArrayLike | None = None) -> np.ndarray:
        """Say which dimensions matter in each of these states.

        With "fast", a kept dimension is masked only in states where the log shows that it has no effect. A late
        dimension is on in all.

        Parameters
        ----------
        observations
            A batch, in the form that `fit` was given.
        actions
            One for each observation. Only the paper's recipes look at them. By default, the log's mean action.

        Returns
        -------
        numpy.ndarray
            Booleans, of shape (observations, dimensions).
        """
        support = self.get_support()
        states = read_rows(observations, "observations", self._keys)
        if states.shape[1] != self._n_state:
            raise ValueError(f"observations must be a batch of shape (rows, {self._n_state}), not {states.shape}.")
        masks = np.tile(support, (len(states), 1))
        if self._gate is None:
            return masks
        if actions is None:
            mean_action = self._gate.mean[self._n_state :].numpy()
            kept_actions = np.tile(mean_action, (len(states), 1))
        else:
            taken = read_rows(actions, "actions")
            if taken.shape != masks.shape:
                raise ValueError(f"actions must have shape {masks.shape}, not {taken.shape}.")
            kept_actions = taken[:, support]
        batches = torch.from_numpy(np.hstack([states, kept_actions])).split(_BATCH_ROWS)
        masks[:, support] = torch.cat([self._gate(rows) > 0 for rows in batches]).numpy()
        return masks

    def save(self, path: PathLike) -> None:
        """Write the fitted selector to a file, which `swar.load` opens.

        Parameters
        ----------
        path
            The file to write or replace.
        """
        check_is_fitted(self)
        save_archive(path, self._to_archive())

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from the first release knows no delays."""
        super().__setstate__({"horizon": DEFAULT_HORIZON} | state)
        if "support_" in state and "delays_" not in state:
            self._adopt(Found(findings_of_mask(self.support_), self._gate, 0), self._keys, self._n_state)

    def _fit(self, log: Trajectories, keys: list[str] | None) -> Self:
        recipe = resolve_action_recipe(self.recipe)
        horizon = checked_horizon(self.horizon)
        seed = draw_seed(self.random_state)
        if isinstance(recipe, InvaseRecipe):
            horizon = 0
        else:
            log = log.at_most(MAX_ROWS, np.random.default_rng(seed))
        with own_torch_settings(), torch.enable_grad(), reporting(self.verbose) as report:
            found = train(log, recipe, horizon, seed, resolve_device(self.device), report)
        warn_of_doubts(found.findings, log, horizon, stacklevel=3)
        self._adopt(found, keys, log.observations.shape[1])
        return self

    def _adopt(self, found: Found, keys: list[str] | None, n_state: int) -> None:
        self._findings = found.findings
        self._gate = found.gate
        self._keys = keys
        self._n_state = n_state
        self.horizon_ = found.horizon
        self.delays_ = np.array([finding.delay for finding in found.findings])
        self.support_ = self.delays_ != DROPPED

    def _to_archive(self) -> Archive:
        # A user may have overruled the fit in `support_`.
        pairs = zip(self._findings, findings_of_mask(self.support_), strict=True)
        findings = [fitted if fitted.is_kept == stated.is_kept else stated for fitted, stated in pairs]
        content = {
            "recipe": argument_to_json(self.recipe),
            "horizon": checked_horizon(self.horizon),
            "random_state": int(self.random_state) if isinstance(self.random_state, int | np.integer) else None,
            "findings": [finding.to_json() for finding in findings],
            "tested_horizon": self.horizon_,
            "keys": self._keys,
            "n_state": self._n_state,
            "gate": None if self._gate is None else self._gate.settings,
        }
        return Archive(KIND, FORMAT_VERSION, content, {} if self._gate is None else weights_of(self._gate))


# For the rest of the package. As methods, these would be public.


def fit_to_trajectories(selector: ActionSelector, log: Trajectories) -> ActionSelector:
    return selector._fit(log, None)  # noqa: SLF001


def selector_to_archive(selector: ActionSelector) -> Archive:
    return selector._to_archive()  # noqa: SLF001


def restore_selector(archive: Archive) -> ActionSelector:
    content = archive.content if archive.version > 1 else _from_format_1(archive.content)
    horizons = range(MAX_HORIZON + 1)
    require_fields(content, horizon=horizons, tested_horizon=horizons, findings=[dict])
    require_fields(content, keys=optional(list), n_state=range(MAX_DIMENSIONS + 1))
    findings = list(map(Finding.from_json, content["findings"]))
    n_kept = sum(finding.is_kept for finding in findings)
    require(n_kept, "it keeps no dimension")
    if content["gate"] is None:
        require_names(archive.arrays, ())
        gate = None
    else:
        gate = _saved_gate(content["gate"], archive.arrays, content["n_state"], n_kept)

    recipe = argument_from_json(content["recipe"])
    selector = ActionSelector(recipe, horizon=content["horizon"], random_state=content["random_state"])
    keys = content["keys"] and list(map(_key_from_json, content["keys"]))
    selector._adopt(Found(findings, gate, content["tested_horizon"]), keys, content["n_state"])  # noqa: SLF001
    return selector


def copy_of_gate(selector: ActionSelector) -> ActionGate | None:
    """None if every kept dimension is on in every state."""
    return copy.deepcopy(selector._gate)  # noqa: SLF001


@torch.enable_grad()
def dimensions_with_effect(log: Trajectories, seed: int, device: torch.device) -> list[int]:
    """The default recipe's test alone, for effects that show at once."""
    with reporting(False) as report:
        run = Run(_FAST_RECIPE, torch.Generator().manual_seed(seed), report)
        lagged = lagged_problem_for(log, 0, run.generator, device)
        return [] if lagged is None else [command.dimension for command in find_effects(lagged, run).commands]


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """It holds the mask alone, and no delays were tested."""
    require_fields(content, support=[bool])
    findings = [finding.to_json() for finding in findings_of_mask(content["support"])]
    return content | {"findings": findings, "horizon": DEFAULT_HORIZON, "tested_horizon": 0}


def _saved_gate(stored: dict[str, Any], arrays: dict[str, np.ndarray], n_state: int, n_kept: int) -> ActionGate:
    require_fields(stored, widths=[int], gated=[range(n_kept)], n_kept=range(n_kept, n_kept + 1))
    widths = stored["widths"]
    require(widths[0] in (n_state, n_state + n_kept), "the gate's inputs are not the observation's and the action's")
    require(widths[-1] == len(stored["gated"]), "the gate has not one output for each gated dimension")
    require_weights_for(widths, arrays, "network.")
    gate = ActionGate(**stored)
    load_weights(gate, arrays)
    return gate


def _key_from_json(stored: Any) -> Any:
    """JSON turns a tuple into a list."""
    require(not isinstance(stored, dict), f"{stored!r:.60} is no key of an observation")
    return tuple(map(_key_from_json, stored)) if isinstance(stored, list) else stored
