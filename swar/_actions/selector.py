"""`ActionSelector`"""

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
from swar._actions.training import Found, train_fast, train_published
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._parts.settings import draw_seed, named_or_given, resolve_device
from swar._selection.fast.committee import Run
from swar._selection.fast.folds import into_folds
from swar._selection.progress import reporting
from swar._selection.recipes import FastRecipe, InvaseRecipe, Recipe, argument_from_json, argument_to_json

FORMAT_VERSION = 1
MAX_DIMENSIONS = 10_000  # of an observation, and of an action
_BATCH_ROWS = 65_536

_PUBLISHED: dict[str, Any] = {"steps": 2_500, "batch_size": 256, "learning_rate": 3e-4, "batch_norm": False}
_FAST = FastRecipe(significance=1e-4, min_gain=0.001, steps=600)
_RECIPES: dict[str, Recipe] = {
    "fast": _FAST,
    "ic-invase": InvaseRecipe(penalty=0.2, **_PUBLISHED),
    "invase": InvaseRecipe(penalty=0.1, penalty_curriculum=False, proportion_curriculum=False, **_PUBLISHED),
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

    _KIND = "swar.ActionSelector"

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
        before, after = _rows(observations, "observations", keys), _rows(next_observations, "next_observations", keys)
        taken = _rows(actions, "actions")
        outcomes = np.empty((len(before), 0)) if rewards is None else _rows(rewards, "rewards")
        if before.shape != after.shape:
            raise ValueError(f"observations and next_observations differ in shape: {before.shape} and {after.shape}.")
        if not len(before) == len(taken) == len(outcomes):
            counts = f"{len(before):,} observations, {len(taken):,} actions"
            raise ValueError(f"There are {counts}{'' if rewards is None else f' and {len(outcomes):,} rewards'}.")

        x, n_state = np.hstack([before, taken]), before.shape[1]
        found = self._train(x, n_state, np.hstack([after - before, outcomes]))
        support = _support(found, taken.shape[1], len(taken))
        if found.gate is not None:
            seen = np.r_[np.ones(n_state, bool), support]
            found.gate.standardise_by(*mean_and_scale(x[:, seen]))
        self.support_, self._gate, self._keys, self._n_state = support, found.gate, keys, n_state
        return self

    def get_support(self, indices: bool = False) -> np.ndarray:
        """The global mask: for each dimension, whether it matters in any state. Or the indices of those that do."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_.copy()

    def select(self, observations: Rows, actions: ArrayLike | None = None) -> np.ndarray:
        """The state-wise masks: a row of booleans for each observation of a batch.

        Only the paper's recipes look at `actions`, for which the log's mean action stands in.
        """
        support, states = self.get_support(), _rows(observations, "observations", self._keys)
        if states.shape[1] != self._n_state:
            raise ValueError(f"observations must be a batch of shape (rows, {self._n_state}), not {states.shape}.")
        masks = np.tile(support, (len(states), 1))
        if self._gate is None:
            return masks
        if actions is None:
            x = np.hstack([states, np.tile(self._gate.mean[self._n_state :].numpy(), (len(states), 1))])
        elif (taken := _rows(actions, "actions")).shape == masks.shape:
            x = np.hstack([states, taken[:, support]])
        else:
            raise ValueError(f"actions must have shape {masks.shape}, not {taken.shape}.")
        masks[:, support] = torch.cat([self._gate(rows) > 0 for rows in torch.from_numpy(x).split(_BATCH_ROWS)]).numpy()
        return masks

    def save(self, path: PathLike) -> None:
        """Write the fitted selector to a file for `swar.load`."""
        check_is_fitted(self)
        save_archive(path, Archive(self._KIND, FORMAT_VERSION, self._content(), self._arrays()))

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _train(self, x: np.ndarray, n_state: int, changes: np.ndarray) -> Found:
        recipe, device = resolve_action_recipe(self.recipe), resolve_device(self.device)
        generator = torch.Generator().manual_seed(draw_seed(self.random_state))
        problem = problem_for(x, changes, device)
        if problem is None:
            return Found([], [], None)
        with reporting(self.verbose) as report:
            if isinstance(recipe, InvaseRecipe):
                return train_published(problem, n_state, recipe, generator, report)
            return train_fast(problem, n_state, Run(recipe, generator, report))

    def _content(self) -> dict[str, Any]:
        return {
            "recipe": argument_to_json(self.recipe),
            "random_state": int(self.random_state) if isinstance(self.random_state, int | np.integer) else None,
            "support": self.support_.tolist(),
            "keys": self._keys,
            "n_state": self._n_state,
            "gate": None if self._gate is None else self._gate.settings,
        }

    def _arrays(self) -> dict[str, np.ndarray]:
        return {} if self._gate is None else {name: values.numpy() for name, values in self._gate.state_dict().items()}

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        return cls._restored(archive.content, archive.arrays)

    @classmethod
    def _restored(cls, content: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        selector = cls(argument_from_json(content["recipe"]), random_state=content["random_state"])
        selector.support_ = np.array(content["support"])
        selector._keys, selector._n_state = content["keys"], content["n_state"]
        selector._gate = None if content["gate"] is None else ActionGate(**content["gate"])
        if selector._gate is not None:
            selector._gate.load_state_dict({name: torch.tensor(values) for name, values in arrays.items()})
        return selector


@torch.enable_grad()
def dimensions_with_effect(
    observations: np.ndarray, actions: np.ndarray, outcomes: np.ndarray, seed: int, device: torch.device
) -> list[int]:
    """The default recipe's test alone, for any outcomes."""
    problem, n_state = problem_for(np.hstack([observations, actions]), outcomes, device), observations.shape[1]
    if problem is None:
        return []
    with reporting(False) as report:
        run = Run(_FAST, torch.Generator().manual_seed(seed), report)
        fit, _ = find_effects(into_folds(problem, run.generator), n_state, run)
    return [column - n_state for column in fit.columns[n_state:]]


def _names(values: Any) -> list[str] | None:
    named = isinstance(values, pd.DataFrame) and all(isinstance(column, str) for column in values)
    return list(values) if named or isinstance(values, Mapping) else None


def _rows(values: Any, name: str, keys: list[str] | None = None) -> np.ndarray:
    """Parts are matched by name. A table that shares no name with `keys`, as next_x and next_y, is read in order."""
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
        listed = ", ".join(map(str, found.untested[:10])) + (" and more" if len(found.untested) > 10 else "")
        warnings.warn(
            f"Action dimensions {listed} are kept untested: in this log they hardly vary by themselves. "
            "Add independent noise to each dimension when logging.",
            stacklevel=3,
        )
    return np.isin(np.arange(n_actions), found.effective + found.untested)
