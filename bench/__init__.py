"""The benchmarks. One that lacks an extra ends with a line that names it."""

import sys
from types import TracebackType

from swar._io.extras import needs_extra

EXTRA_OF_MODULE = {"distributed": "cluster"} | dict.fromkeys(
    ["boruta", "lightgbm", "minigrid", "popgym", "sb3_contrib", "stable_baselines3", "tigramite"], "bench"
)


def missing_extra(error: BaseException) -> str | None:
    from swar._io.environments import lacks_simulator  # late, so that no timing includes Gymnasium

    if isinstance(error, ModuleNotFoundError) and error.name:
        return EXTRA_OF_MODULE.get(error.name.partition(".")[0])
    return "envs" if lacks_simulator(error) else None


def report_failure(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if extra := missing_extra(error):
        print(needs_extra("This benchmark", extra), file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, traceback)


sys.excepthook = report_failure
