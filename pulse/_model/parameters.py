"""The arguments of a CRF or a Regressor: their checks, their saved form, and scikit-learn's conventions for them.

Inheriting those conventions would add scikit-learn's import to every command.
"""

import copy
import inspect
from collections.abc import Hashable
from dataclasses import fields
from typing import Any, NoReturn, Self

from pulse._data.scalars import WindowFunction
from pulse._data.schema import Schema
from pulse._data.timeline import StepLike, parse_step
from pulse._data.timescale import Horizon, as_duration
from pulse._expansion import AllLags, Expansion, Gradual, check_expansion
from pulse._limits import MAX_FEATURES
from pulse._search.settings import L1, Conditions, Names, Scalars, Settings
from swar._io.labels import label_to_json
from swar._io.names import as_names

_NOT_SAVED = ("expansion", "n_threads", "client", "verbose")  # code, or a matter of this machine


class Parameters:
    """The arguments of `__init__` are stored under their own names."""

    def __init__(
        self,
        target: Names,
        horizon: Horizon,
        *,
        within: Horizon | None = None,
        lead: Horizon | None = None,
        given: Names = (),
        exclude: Names = (),
        l1: L1 = "significant",
        expansion: Expansion | None = None,
        lookahead: int = 1,
        conditions: Conditions | None = None,
        windows: bool = False,
        thresholds: bool = False,
        scalars: Scalars = (),
        max_order: int | None = None,
        certify: float | None = None,
        bins: int = 5,
        max_features: int = MAX_FEATURES,
        episode: Hashable | None = None,
        time: Hashable | None = None,
        step: StepLike | None = None,
        n_threads: int | None = None,
        client: Any = None,
        verbose: bool = False,
    ) -> None:
        self.target = target
        self.horizon = horizon
        self.within = within
        self.lead = lead
        self.given = given
        self.exclude = exclude
        self.l1 = l1
        self.expansion = AllLags() if expansion is None else expansion
        self.lookahead = lookahead
        self.conditions = conditions
        self.windows = windows
        self.thresholds = thresholds
        self.scalars = scalars
        self.max_order = max_order
        self.certify = certify
        self.bins = bins
        self.max_features = max_features
        self.episode = episode
        self.time = time
        self.step = step
        self.n_threads = n_threads
        self.client = client
        self.verbose = verbose
        # Bad settings are refused now, not after the data is read.
        self._settings()
        self._expansion()
        self._schema()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the model's arguments.

        Parameters
        ----------
        deep
            Has no effect. scikit-learn passes it.

        Returns
        -------
        dict
            Each argument by its name.
        """
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change arguments for the next fit.

        Rules that are fitted already stay as they are.

        Parameters
        ----------
        **params
            New values, by the arguments' names.

        Returns
        -------
        self
            This model.
        """
        known = self.get_params()
        if unknown := [name for name in params if name not in known]:
            raise ValueError(f"{type(self).__name__} has no parameter {unknown[0]!r}. It has {', '.join(known)}.")
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        arguments = {"target": self.target, "horizon": self.horizon, "l1": self.l1}
        defaults = Parameters("y", 1)._arguments()  # noqa: SLF001
        arguments |= {name: value for name, value in self._arguments().items() if repr(value) != repr(defaults[name])}
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the `client`, which is a connection of this process."""
        return {name: None if name == "client" else value for name, value in vars(self).items()}

    def __copy__(self) -> Self:
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies share a `client`, as clones do."""
        copied = memo[id(self)] = copy.copy(self)
        vars(copied).update(copy.deepcopy({name: each for name, each in vars(self).items() if name != "client"}, memo))
        return copied

    def __sklearn_clone__(self) -> Self:
        """Clones share a `client`, since a connection cannot be copied."""
        params = self.get_params().items()
        return type(self)(**{name: value if name == "client" else copy.deepcopy(value) for name, value in params})

    def _settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def _expansion(self) -> Expansion:
        expansion = AllLags() if self.expansion is None else self.expansion
        check_expansion(expansion, self.horizon)
        return expansion

    def _schema(self) -> Schema:
        return Schema(self.episode, self.time, None if self.step is None else parse_step(self.step))

    def _arguments(self) -> dict[str, Any]:
        """Unlike `get_params`, whatever a subclass takes."""
        return {name: getattr(self, name) for name in parameter_names()}


def arguments_to_json(arguments: dict[str, Any]) -> dict[str, Any]:
    settings = {name: value for name, value in arguments.items() if name not in _NOT_SAVED}
    if not isinstance(settings["target"], str):
        settings["target"] = as_names(settings["target"])
    if isinstance(settings["time"], list):
        settings["time"] = tuple(settings["time"])
    if not isinstance(settings["step"], str | None):
        settings["step"] = parse_step(settings["step"])
    for name in ("horizon", "within", "lead"):
        if settings[name] and not isinstance(settings[name], str):
            settings[name] = as_duration(settings[name]) or settings[name]
    if excluded := as_names(settings.pop("exclude")):  # else a checkpoint of format 1 would seem to be of another fit
        settings["exclude"] = excluded
    settings["given"] = as_names(settings["given"])
    settings["scalars"] = tuple(each for each in as_names(settings["scalars"]) if not isinstance(each, WindowFunction))
    expansion = arguments["expansion"]
    settings["stride"] = expansion.stride if isinstance(expansion, Gradual) else None
    return {name: label_to_json(value) for name, value in settings.items()}


def parameter_names() -> list[str]:
    return list(inspect.signature(Parameters).parameters)


def raise_not_fitted(estimator: object) -> NoReturn:
    """The error is both a ValueError and an AttributeError, so `hasattr(model, "features_")` is False."""
    from sklearn.exceptions import NotFittedError  # slow to import

    raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit(history) first.")
