"""The kinds of condition, and the ids by which a search knows them. See docs/how-to/extending.md.

An *atom* is one value of one channel, and a *template* is a way of looking back, such as one lag or "ever". An atom
in a template is a *plain* condition, and the kernels score all of those at once. A *tick* is what a lag counts.
"""

import importlib
import pkgutil

from pulse._conditions import kinds

# Each module in `kinds` holds one class, which registers itself.
for _module in pkgutil.iter_modules(kinds.__path__):
    importlib.import_module(f"{kinds.__name__}.{_module.name}")
