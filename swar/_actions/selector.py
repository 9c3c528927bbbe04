"""`ActionSelector`"""

import copy
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from swar._actions.effects import find_effects
from swar._actions.gate import ActionGate
from swar._actions.problem import mean_and_scale, problem_for
from swar._actions.training import Found, train_fast_recipe, train_paper_recipe
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import optional, require, require_fields, require_names
from swar._io.frames import as_pandas
from swar._parts.saved_weights import load_weights, require_weights_for, weights_of
from swar._parts.settings import draw_seed, named_or_given, resolve_device
from swar._selection.fast.committee import Run
from swar._selection.fast.folds import into_folds
from swar._selection.progress import reporting
from swar._selection.recipes import FastRecipe, InvaseRecipe, Recipe, argument_from_json, argument_to_json

KIND = "swar.ActionSelector"
FORMAT_VERSION = 1
MAX_DIMENSIONS = 10_000  # of an observation, and of an action
_BATCH_ROWS = 65_536  # that the gate sees at once
_MAX_LISTED = 10  # dimensions in a warning

_PAPER_SETTINGS: dict[str, Any] = {"steps": 2_500, "batch_size": 256, "learning_rate": 3e-4, "batch_norm": False}
_FAST_RECIPE = FastRecipe(significance=1e-4, min_gain=0.001, steps=600)
_RECIPES: dict[str, Recipe] = {
    "fast": _FAST_RECIPE,
    "ic-invase": InvaseRecipe(penalty=0.2, **_PAPER_SETTINGS),
    "invase": InvaseRecipe(penalty=0.1, penalty_curriculum=False, proportion_curriculum=False, **_PAPER_SETTINGS),
}

Rows = ArrayLike | Mapping[str, ArrayLike]


def resolve_action_recipe(recipe: str | Recipe) -> Recipe:
    return named_or_given(recipe, _RECIPES)


class ActionSelector(BaseEstimator):
    """Finds, from logged transitions, the action dimensions that move the state or the reward, and in which states.

    A dimension is dropped only if the log could have shown its effect. One that the log never varies by itself is
    kept, with a warning, and so are all if none shows any effect.

    Parameters:
        recipe: "fast", the paper's "ic-invase" or "invase", or a `FastRecipe` or an `InvaseRecipe`.
        random_state, device, verbose: As in `InvaseClassifier`.

    Attributes:
        support_: The mask that `get_support` copies.
    """

    def __init__(
        self,
        recipe: str | Recipe = "fast",
        *,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        device: str | torch.device = "auto",
        verbose: bool = False,
    ) -> None:
        self.recipe = recipe
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(
        self, observations: Rows, actions: ArrayLike, next_observations: Rows, rewards: ArrayLike | None = None
    ) -> Self:
        """Each argument has one entry for each transition. Observations may be a DataFrame or a dict of arrays, and
        `rewards` may have several columns."""
        keys = _names(observations)
        before = _rows(observations, "observations", keys)
        after = _rows(next_observations, "next_observations", keys)
        taken = _rows(actions, "actions")
        outcomes = np.empty((len(before), 0)) if rewards is None else _rows(rewards, "rewards")
        if before.shape != after.shape:
            raise ValueError(f"observations and next_observations differ in shape: {before.shape} and {after.shape}.")
        if not len(before) == len(taken) == len(outcomes):
            counts = f"{len(before):,} observations, {len(taken):,} actions"
            if rewards is not None:
                counts += f" and {len(outcomes):,} rewards"
            raise ValueError(f"There are {counts}.")

        x = np.hstack([before, taken])
        n_state = before.shape[1]
        found = self._train(x, n_state, np.hstack([after - before, outcomes]))
        support = _support(found, taken.shape[1], len(taken))
        if found.gate is not None:
            gate_inputs = np.concatenate([np.ones(n_state, bool), support])
            found.gate.standardise_by(*mean_and_scale(x[:, gate_inputs]))
        self.support_ = support
        self._gate = found.gate
        self._keys = keys
        self._n_state = n_state
        return self

    def get_support(self, indices: bool = False) -> np.ndarray:
        """The global mask: for each dimension, whether it matters in any state. Or the indices of those that do."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    def select(self, observations: Rows, actions: ArrayLike | None = None) -> np.ndarray:
        """The state-wise masks: a row of booleans for each observation of a batch.

        Only the paper's recipes look at `actions`, for which the log's mean action stands in.
        """
        support = self.get_support()
        states = _rows(observations, "observations", self._keys)
        if states.shape[1] != self._n_state:
            raise ValueError(f"observations must be a batch of shape (rows, {self._n_state}), not {states.shape}.")
        masks = np.tile(support, (len(states), 1))
        if self._gate is None:
            return masks
        if actions is None:
            mean_action = self._gate.mean[self._n_state :].numpy()
            kept_actions = np.tile(mean_action, (len(states), 1))
        else:
            taken = _rows(actions, "actions")
            if taken.shape != masks.shape:
                raise ValueError(f"actions must have shape {masks.shape}, not {taken.shape}.")
            kept_actions = taken[:, support]
        batches = torch.from_numpy(np.hstack([states, kept_actions])).split(_BATCH_ROWS)
        masks[:, support] = torch.cat([self._gate(rows) > 0 for rows in batches]).numpy()
        return masks

    def save(self, path: PathLike) -> None:
        """Write the fitted selector to a file for `swar.load`."""
        check_is_fitted(self)
        save_archive(path, self._to_archive())

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _train(self, x: np.ndarray, n_state: int, changes: np.ndarray) -> Found:
        recipe = resolve_action_recipe(self.recipe)
        device = resolve_device(self.device)
        generator = torch.Generator().manual_seed(draw_seed(self.random_state))
        problem = problem_for(x, changes, device)
        if problem is None:
            return Found([], [], None)
        with reporting(self.verbose) as report:
            if isinstance(recipe, InvaseRecipe):
                return train_paper_recipe(problem, n_state, recipe, generator, report)
            return train_fast_recipe(problem, n_state, Run(recipe, generator, report))

    def _to_archive(self) -> Archive:
        content = {
            "recipe": argument_to_json(self.recipe),
            "random_state": int(self.random_state) if isinstance(self.random_state, int | np.integer) else None,
            "support": self.support_.tolist(),
            "keys": self._keys,
            "n_state": self._n_state,
            "gate": None if self._gate is None else self._gate.settings,
        }
        return Archive(KIND, FORMAT_VERSION, content, {} if self._gate is None else weights_of(self._gate))

    def _restore(self, content: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        require_fields(content, support=[bool], keys=optional(list), n_state=range(MAX_DIMENSIONS + 1))
        require(any(content["support"]), "it keeps no dimension")
        self.support_ = np.array(content["support"])
        self._keys = content["keys"] and list(map(_key_from_json, content["keys"]))
        self._n_state = content["n_state"]
        if content["gate"] is None:
            require_names(arrays, ())
            self._gate = None
        else:
            self._gate = _saved_gate(content["gate"], arrays, self._n_state, sum(content["support"]))


# For the rest of the package. As methods, these would be public.


def selector_to_archive(selector: ActionSelector) -> Archive:
    return selector._to_archive()  # noqa: SLF001


def restore_selector(content: dict[str, Any], arrays: dict[str, np.ndarray]) -> ActionSelector:
    """From the content and the arrays of its archive."""
    selector = ActionSelector(argument_from_json(content["recipe"]), random_state=content["random_state"])
    selector._restore(content, arrays)  # noqa: SLF001
    return selector


def copy_of_gate(selector: ActionSelector) -> ActionGate | None:
    """None if every kept dimension is on in every state."""
    return copy.deepcopy(selector._gate)  # noqa: SLF001


@torch.enable_grad()
def dimensions_with_effect(
    observations: np.ndarray, actions: np.ndarray, outcomes: np.ndarray, seed: int, device: torch.device
) -> list[int]:
    """The default recipe's test alone, for any outcomes."""
    problem = problem_for(np.hstack([observations, actions]), outcomes, device)
    n_state = observations.shape[1]
    if problem is None:
        return []
    with reporting(False) as report:
        run = Run(_FAST_RECIPE, torch.Generator().manual_seed(seed), report)
        fit, _ = find_effects(into_folds(problem, run.generator), n_state, run)
    return [column - n_state for column in fit.columns[n_state:]]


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


def _names(values: Any) -> list[str] | None:
    """The keys of a dict, or the columns of a DataFrame if they are all text."""
    values = as_pandas(values)
    named = isinstance(values, pd.DataFrame) and all(isinstance(column, str) for column in values)
    return list(values) if named or isinstance(values, Mapping) else None


def _rows(values: Any, name: str, keys: list[str] | None = None) -> np.ndarray:
    """Parts are matched by name. A table that shares no name with `keys`, as next_x and next_y, is read in order."""
    values = as_pandas(values)
    if isinstance(values, Mapping) and keys is None:
        raise ValueError(f"{name} must be an array of flat rows here, not a dict.")
    if keys is not None and (isinstance(values, Mapping) or set(keys) & set(_names(values) or ())):
        if not set(keys) <= set(values):
            raise ValueError(f"{name} must have all of {keys}, but have {list(values)}.")
        return _rows(np.hstack([_rows(values[key], f"{name}[{key!r}]") for key in keys]), name)
    array = check_array(values, ensure_2d=False, allow_nd=True, dtype=np.float64, input_name=name)
    if array[0].size > MAX_DIMENSIONS:
        raise ValueError(f"{name} have {array[0].size:,} values each; the limit is {MAX_DIMENSIONS:,}.")
    return array.reshape(len(array), -1)


def _support(found: Found, n_actions: int, n_transitions: int) -> np.ndarray:
    if not found.effective:
        warnings.warn(
            f"No action dimension shows an effect in {n_transitions:,} transitions, so all {n_actions} are kept. "
            "Log more steps of random actions, or lengthen the warm-up.",
            stacklevel=3,
        )
        return np.ones(n_actions, bool)
    if found.untested:
        listed = ", ".join(map(str, found.untested[:_MAX_LISTED]))
        if len(found.untested) > _MAX_LISTED:
            listed += " and more"
        warnings.warn(
            f"Action dimensions {listed} are kept untested: in this log they hardly vary by themselves. "
            "Add independent noise to each dimension when logging.",
            stacklevel=3,
        )
    return np.isin(np.arange(n_actions), found.effective + found.untested)
