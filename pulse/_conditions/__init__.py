"""The kinds of condition, and the ids by which a search knows them. See docs/adding-a-condition.md."""

import importlib
import pkgutil

from pulse._conditions import kinds

# Each module in `kinds` holds one class, which registers itself.
for _module in pkgutil.iter_modules(kinds.__path__):
    importlib.import_module(f"{kinds.__name__}.{_module.name}")
