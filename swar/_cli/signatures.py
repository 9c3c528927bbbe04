"""Each command's options and help. They are apart from its work, so that --help imports nothing slow.

This help is the options' reference.
"""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from swar._actions.delays import DEFAULT_HORIZON, MAX_HORIZON
from swar._io.reader_options import ReaderOptions
from swar._training.plan import MAX_ENVS, Plan

_MAX_SEED = 2**32 - 1
_MAX_RANDOM_STEPS = 1_000_000
OWN_SIZE = "own"
DEFAULT_SIZES = ("10", "50")
DEFAULT_SELECTORS = ("swar", "f-test", "forest")

_SEED_HELP = "The random seed. The same seed gives the same result."
_REDUNDANT_HELP = "Add this many action dimensions that do nothing, to test whether they are dropped."
_TASK_HELP = (
    "classification, of up to 100 classes, regression, or auto. "
    "With auto, text, any two values, or up to 10 different whole numbers are classes."
)


def _option(metavar: str, text: str, **settings: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, **settings)


def _planned(name: str, metavar: str, text: str, **settings: Any) -> Any:
    """An option that, when left out, takes the resumed run's value or else the plan's default."""
    return _option(metavar, text, show_default=str(getattr(Plan, name)), **settings)


Seed = Annotated[int, _option("N", _SEED_HELP, min=0, max=_MAX_SEED)]
Plot = Annotated[Path | None, _option("FILE", "Draw which rows use which columns, to this .png, .svg or .pdf file.")]
Device = Annotated[str, _option("NAME", "Where to train: cpu, cuda, cuda:N, or auto for a GPU if there is one.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, in place of the report.")]
Ignore = Annotated[list[str] | None, _option("COL", "A column to leave out. Repeatable.")]
Text = Annotated[
    list[str] | None, _option("COL", "A column to treat as categories, such as numeric codes. Repeatable.")
]
EnvId = Annotated[
    str,
    typer.Argument(
        metavar="ENV",
        help="A Gymnasium id, such as Pendulum-v1. For your own environment give my_module:MyEnv-v0, "
        "where the module registers it and is installed or on PYTHONPATH.",
    ),
]


class Task(StrEnum):
    AUTO = "auto"
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class RecipeName(StrEnum):
    FAST = "fast"
    IC_INVASE = "ic-invase"
    INVASE = "invase"


class Algo(StrEnum):
    DYN_SWAR = "dyn-swar"
    TD_SWAR = "td-swar"
    TD3 = "td3"


class AgentRecipe(StrEnum):
    FAST = "fast"
    IC_INVASE = "ic-invase"


@dataclass(frozen=True)
class DemoOptions:
    """Try the selector on a made-up table: 7 of 100 columns matter, and which of them depends on the row."""

    seed: Seed = 0
    plot: Plot = None


@dataclass(frozen=True)
class SelectOptions(ReaderOptions):
    """Find which columns explain a target, and on which rows.

    It learns from a random four fifths of the rows, and scores on the rest. At least 20 rows must have a target.
    """

    table: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE",
            help="A CSV, TSV, Parquet, JSON Lines or Excel file, or a folder of Parquet. "
            "The options may name its columns in any letter case.",
            show_default=False,
        ),
    ]
    target: Annotated[list[str], _option("COL", "The column to explain. Repeat it for several numeric ones.")]
    ignore: Ignore = None
    text: Text = None
    task: Annotated[Task, _option("TASK", _TASK_HELP)] = Task.AUTO
    n_features: Annotated[
        int | None,
        _option("N", "Keep exactly this many columns, the best ones.", min=1, show_default="those that help"),
    ] = None
    groups: Annotated[
        str | None,
        _option(
            "COL",
            "A column, such as a person's id, that marks rows which are not independent. "
            "Whole groups are then held out. There must be at least 10.",
        ),
    ] = None
    weight: Annotated[
        str | None,
        _option(
            "COL",
            "A column that says how much each row counts, from 0 up, in learning and in the scores.",
            show_default="all alike",
        ),
    ] = None
    stability: Annotated[
        int | None,
        _option(
            "N",
            "Select again on this many random halves of the training rows, and show how often each column is kept.",
            min=2,
            show_default="off",
        ),
    ] = None
    recipe: Annotated[
        RecipeName,
        _option(
            "NAME", "How to train the selector: fast, or the SWAR paper's ic-invase or invase, which take minutes."
        ),
    ] = RecipeName.FAST
    masks: Annotated[
        Path | None,
        _option(
            "FILE",
            "Write which columns each row uses to this CSV file: "
            "a line of 0s and 1s for each row that is not empty, in the table's order.",
        ),
    ] = None
    plot: Plot = None
    save: Annotated[
        Path | None, _option("FILE", "Save the selector to this file, which swar.load opens in Python.")
    ] = None
    as_json: AsJson = False
    seed: Seed = 0
    device: Device = "auto"


@dataclass(frozen=True)
class CompareOptions(ReaderOptions):
    """Cross-validate selectors on tables, and report each one's score, time and stability beside all columns.

    Rows with no target are left out. --groups, --ignore and --text apply to each table that has the column.
    """

    tables: Annotated[
        list[Path],
        typer.Argument(
            metavar="TABLE", help="One or more CSV, TSV, Parquet, JSON Lines or Excel files.", show_default=False
        ),
    ]
    target: Annotated[
        list[str], _option("COL", "The column to explain. Give it once for all tables, or once for each in order.")
    ]
    groups: Annotated[
        list[str] | None,
        _option(
            "COL",
            "A column, such as a person's id, that marks rows which must stay in one fold. "
            "Repeat it for tables that name it differently.",
        ),
    ] = None
    ignore: Ignore = None
    text: Text = None
    task: Annotated[
        list[Task] | None,
        _option("TASK", f"{_TASK_HELP} Give it once for all tables, or once for each in order.", show_default="auto"),
    ] = None
    selector: Annotated[
        list[str] | None,
        _option(
            "NAME",
            "A selector to try. Repeatable.\n\n"
            "swar: the one of swar select.\n\n"
            "f-test, mutual-info: by each column's F statistic, or its mutual information.\n\n"
            "forest: by a random forest's importances.\n\n"
            "rfe: drops a ridge model's weakest columns, a twentieth at a time.\n\n"
            "module:name: your scikit-learn selector, a dict of them by task, or a class or function that makes either "
            "from no arguments. The module is installed or in the current folder, and its code is run.",
            show_default=", ".join(DEFAULT_SELECTORS),
        ),
    ] = None
    size: Annotated[
        list[str] | None,
        _option(
            "N",
            f"The number of columns to keep. Repeatable. With {OWN_SIZE}, each selector decides: "
            "swar keeps those that help, f-test and mutual-info 10, forest those above the mean importance, "
            "rfe half, and yours as you configured it.",
            show_default=", ".join(DEFAULT_SIZES),
        ),
    ] = None
    scoring: Annotated[
        str | None,
        _option(
            "NAME",
            "The name of a scikit-learn scorer, such as neg_log_loss.",
            show_default="AUC for two classes, accuracy for more, R² for numbers",
        ),
    ] = None
    folds: Annotated[int, _option("N", "The number of folds. Each selector chooses anew in each.", min=2)] = 5
    jobs: Annotated[int, _option("N", "The number of processes to use, or -1 for one on each core.", min=-1)] = 1
    resume: Annotated[
        Path | None, _option("FOLDER", "Keep each finished fold in this folder, and reuse those that have not changed.")
    ] = None
    out: Annotated[Path | None, _option("FILE", "Write the results to this CSV file.")] = None
    plot: Annotated[
        Path | None, _option("FILE", "Draw scores, time and stability to this .png, .svg or .pdf file.")
    ] = None
    as_json: AsJson = False
    seed: Seed = 0


@dataclass(frozen=True)
class ActionsOptions:
    """Find which action dimensions move an environment's state or reward, and how late, under random actions."""

    env: EnvId
    redundant: Annotated[int, _option("N", _REDUNDANT_HELP, min=0)] = 0
    steps: Annotated[
        int,
        _option(
            "N",
            "The number of random steps to learn from. More show weaker effects.",
            min=200,
            max=_MAX_RANDOM_STEPS,
        ),
    ] = 10_000
    horizon: Annotated[
        int,
        _option(
            "N", "The longest delay to look for between an action and its effect, in steps.", min=0, max=MAX_HORIZON
        ),
    ] = DEFAULT_HORIZON
    rewards: Annotated[
        bool,
        typer.Option(
            help="Keep or drop the dimensions that move only the reward, such as those that only have a cost."
        ),
    ] = True
    save: Annotated[
        Path | None, _option("FILE", "Save the selector to this file, for swar.load and swar.PruneActions in Python.")
    ] = None
    as_json: AsJson = False
    seed: Seed = 0
    device: Device = "auto"


@dataclass(frozen=True)
class TrainOptions:
    """Train an agent on continuous actions, with an evaluation and a checkpoint at regular steps.

    Ctrl-C or a kill loses only the steps since the last checkpoint: go on with --resume.
    """

    env: EnvId
    algo: Annotated[
        Algo | None,
        _planned(
            "algo",
            "NAME",
            "The agent. dyn-swar drops the action dimensions that show no effect in the warm-up. "
            "td-swar learns which to mask for the whole run. td3 uses them all.",
        ),
    ] = None
    redundant: Annotated[int | None, _planned("redundant", "N", _REDUNDANT_HELP, min=0)] = None
    steps: Annotated[
        int | None,
        _planned("steps", "N", "The steps to take in all, with the warm-up and those of a resumed run.", min=1),
    ] = None
    seed: Annotated[int | None, _planned("seed", "N", _SEED_HELP, min=0, max=_MAX_SEED)] = None
    out: Annotated[
        Path | None,
        _option(
            "FOLDER",
            "The run's folder. It gets checkpoint.swar for swar.load, results.csv, curve.png and, if TensorBoard is "
            "installed, tensorboard/. A folder that holds a run is refused without --resume.",
            show_default="runs/ENV-ALGO-SEED",
        ),
    ] = None
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="Go on from the folder's checkpoint with that run's options, or start if there is none. "
            "Only --steps, --envs, --device and the two --eval options may change.",
        ),
    ] = False
    warmup: Annotated[
        int | None, _planned("warmup", "N", "The random steps to take before learning starts.", min=0)
    ] = None
    buffer_size: Annotated[
        int | None,
        _planned(
            "buffer_size", "N", "The transitions that the replay buffer holds. Lower it for wide observations.", min=1
        ),
    ] = None
    recipe: Annotated[
        AgentRecipe | None,
        _planned("recipe", "NAME", "How dyn-swar and td-swar select dimensions: fast, or the SWAR paper's ic-invase."),
    ] = None
    eval_every: Annotated[
        int | None, _planned("eval_every", "N", "The steps between evaluations. Each also writes a checkpoint.", min=1)
    ] = None
    eval_episodes: Annotated[
        int | None,
        _planned("eval_episodes", "N", "The episodes of an evaluation: the same ones each time, without noise.", min=1),
    ] = None
    envs: Annotated[
        int | None,
        _planned("envs", "N", "The copies of the environment to step together, in one process.", min=1, max=MAX_ENVS),
    ] = None
    device: Device = "auto"
