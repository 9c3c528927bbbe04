"""Each command's options and help. They are apart from its work, so that --help imports nothing slow."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from swar._actions.delays import DEFAULT_HORIZON, MAX_HORIZON
from swar._io.reader_options import ReaderOptions
from swar._training.plan import MAX_ENVS, Plan

_MAX_SEED = 2**32 - 1
_MAX_STEPS = 1_000_000
OWN_SIZE = "own"

Seed = Annotated[int, typer.Option(min=0, max=_MAX_SEED, help="Fixes the result.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the masks to this .png, .svg or .pdf file.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Ignore = Annotated[list[str] | None, typer.Option(help="A column to leave out. Repeatable.")]
Text = Annotated[list[str] | None, typer.Option(help="A column whose values are categories. Repeatable.")]
EnvId = Annotated[str, typer.Argument(help="A Gymnasium id, such as Pendulum-v1 or my_module:MyEnv-v0.")]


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


def _planned(name: str, meaning: str, **limits: Any) -> Any:
    """An option that, when left out, takes the resumed run's value or else the plan's default."""
    return typer.Option(help=meaning, show_default=str(getattr(Plan, name)), **limits)


@dataclass(frozen=True)
class DemoOptions:
    """Recover a planted answer: 7 of 100 columns matter, and which of them depends on the row."""

    seed: Seed = 0
    plot: Plot = None


@dataclass(frozen=True)
class SelectOptions(ReaderOptions):
    """Find which columns explain a target, and on which rows. A fifth of the rows is held out for the scores."""

    table: Annotated[
        Path,
        typer.Argument(
            help="A CSV, TSV, Parquet, JSON Lines or Excel file, or a folder of Parquet.", show_default=False
        ),
    ]
    target: Annotated[list[str], typer.Option(help="The column to explain. Repeat it for several numeric ones.")]
    ignore: Ignore = None
    text: Text = None
    task: Annotated[Task, typer.Option(help="auto: text, or up to 10 different whole numbers, are classes.")] = (
        Task.AUTO
    )
    n_features: Annotated[
        int | None, typer.Option(min=1, help="Keep this many columns.", show_default="those that matter")
    ] = None
    groups: Annotated[
        str | None, typer.Option(help="A column, such as a person's id, whose rows are learnt or held out together.")
    ] = None
    weight: Annotated[str | None, typer.Option(help="A column that says how much each row counts.")] = None
    stability: Annotated[
        int | None, typer.Option(min=2, help="Select again on this many resamples, and give each column's share.")
    ] = None
    recipe: Annotated[RecipeName, typer.Option(help="The paper's two recipes take minutes.")] = RecipeName.FAST
    masks: Annotated[Path | None, typer.Option(help="Write each row's mask to this CSV file, as 0 and 1.")] = None
    plot: Plot = None
    save: Annotated[Path | None, typer.Option(help="Save the selector to this file, for swar.load.")] = None
    as_json: AsJson = False
    seed: Seed = 0
    device: Device = "auto"


@dataclass(frozen=True)
class CompareOptions(ReaderOptions):
    """Cross-validate selectors on tables, and report each one's score, time and stability beside all columns."""

    tables: Annotated[list[Path], typer.Argument(help="Files that swar select reads.", show_default=False)]
    target: Annotated[list[str], typer.Option(help="The column to explain: once, or once for each table in order.")]
    groups: Annotated[
        list[str] | None,
        typer.Option(help="Rows that share this column's value stay in one fold, in tables that have it. Repeatable."),
    ] = None
    ignore: Ignore = None
    text: Text = None
    task: Annotated[
        list[Task] | None, typer.Option(help="Once, or once for each table in order.", show_default="auto")
    ] = None
    selector: Annotated[
        list[str] | None,
        typer.Option(
            help="swar, f-test, mutual-info, forest, rfe, or module:name for your own. Repeatable.",
            show_default="swar, f-test, forest",
        ),
    ] = None
    size: Annotated[
        list[str] | None,
        typer.Option(
            help=f"Columns to keep, or {OWN_SIZE} for a selector's choice. Repeatable.", show_default="10, 50"
        ),
    ] = None
    scoring: Annotated[
        str | None, typer.Option(help="A scikit-learn scorer's name.", show_default="AUC, accuracy or R²")
    ] = None
    folds: Annotated[int, typer.Option(min=2, help="Selection happens anew in each.")] = 5
    jobs: Annotated[int, typer.Option(min=-1, help="Processes to use; -1 is one on each core.")] = 1
    resume: Annotated[Path | None, typer.Option(help="Keep finished folds in this folder, and reuse them.")] = None
    out: Annotated[Path | None, typer.Option(help="Write the results to this CSV file.")] = None
    plot: Annotated[Path | None, typer.Option(help="Draw the results to this .png, .svg or .pdf file.")] = None
    as_json: AsJson = False
    seed: Seed = 0


@dataclass(frozen=True)
class ActionsOptions:
    """Find which action dimensions move an environment's state or reward, and how late, under random actions."""

    env: EnvId
    redundant: Annotated[int, typer.Option(min=0, help="Useless action dimensions to add.")] = 0
    steps: Annotated[int, typer.Option(min=200, max=_MAX_STEPS, help="Random steps to learn from.")] = 10_000
    horizon: Annotated[int, typer.Option(min=0, max=MAX_HORIZON, help="The most steps of delay to look for.")] = (
        DEFAULT_HORIZON
    )
    rewards: Annotated[bool, typer.Option(help="Also keep the dimensions that move only the reward.")] = True
    save: Annotated[Path | None, typer.Option(help="Save the selector to this file, for swar.load.")] = None
    as_json: AsJson = False
    seed: Seed = 0
    device: Device = "auto"


@dataclass(frozen=True)
class TrainOptions:
    """Train an agent, with an evaluation and a checkpoint at regular steps."""

    env: EnvId
    algo: Annotated[Algo | None, _planned("algo", "The agent.")] = None
    redundant: Annotated[int | None, _planned("redundant", "Useless action dimensions to add.", min=0)] = None
    steps: Annotated[int | None, _planned("steps", "Steps in all, with those of a resumed run.", min=1)] = None
    seed: Annotated[int | None, _planned("seed", "Fixes the result.", min=0, max=_MAX_SEED)] = None
    out: Annotated[Path | None, typer.Option(help="The run's folder.", show_default="runs/ENV-ALGO-SEED")] = None
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the folder's checkpoint, if any.")] = False
    warmup: Annotated[int | None, _planned("warmup", "Random steps before learning starts.", min=0)] = None
    buffer_size: Annotated[int | None, _planned("buffer_size", "Transitions that the replay holds.", min=1)] = None
    recipe: Annotated[AgentRecipe | None, _planned("recipe", "ic-invase is the paper's selector.")] = None
    eval_every: Annotated[int | None, _planned("eval_every", "Steps between checkpoints.", min=1)] = None
    eval_episodes: Annotated[int | None, _planned("eval_episodes", "Episodes scored at each.", min=1)] = None
    envs: Annotated[int | None, _planned("envs", "Copies of the environment.", min=1, max=MAX_ENVS)] = None
    device: Device = "auto"
