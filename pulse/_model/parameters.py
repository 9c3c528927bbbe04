"""scikit-learn's conventions for an estimator's parameters. Inheriting them would add its import to every command."""

import copy
import inspect
from typing import Any, NoReturn, Self


class Parameters:
    """The arguments of `__init__` are stored under their own names."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments, by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change arguments, for the next fit."""
        known = self.get_params()
        for name in params.keys() - known.keys():
            raise ValueError(f"{type(self).__name__} has no parameter {name!r}. It has {', '.join(known)}.")
        for name, value in params.items():
            setattr(self, name, value)
        return self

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


def raise_not_fitted(estimator: object) -> NoReturn:
    """The error is both a ValueError and an AttributeError, so `hasattr(model, "features_")` is False."""
    from sklearn.exceptions import NotFittedError  # slow to import

    raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit(history) first.")
