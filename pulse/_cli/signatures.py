"""Each command's options and help. They are apart from its work, so that --help imports nothing slow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from swar._io.reader_options import ReaderOptions

THRESHOLD = 0.5
_FORECASTS = "Forecasts"  # the heading of these options in --help

Logs = Annotated[
    list[Path],
    typer.Argument(
        metavar="LOG...",
        help="CSV, TSV, Parquet, JSON Lines, Excel or XES, or a folder or quoted glob of Parquet. Several are one log.",
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="From pulse discover --save.")]
Episode = Annotated[str | None, typer.Option(metavar="COL", help="The case of each row. Lags stay inside it.")]
Time = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL", help="Orders the rows; by default, file order. Give it twice for a date and a time of day."
    ),
]
OtherTime = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="The time's column, or two, if not the model's.")
]
TimeUnit = Annotated[
    str | None, typer.Option(metavar="UNIT", help="Of times that are numbers: D, h, min, s, ms, us or ns since 1970.")
]
Step = Annotated[str | None, typer.Option(help="Put events on a clock, as in 5min; else a row is a step.")]
AttributesFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table with a row per episode, whose columns hold throughout.")
]
Horizon = Annotated[str, typer.Option(help="How far to look back: a number of steps, or a duration such as 60D.")]
Plot = Annotated[Path | None, typer.Option(help="Draw which channel matters at which lag: .png, .svg or .pdf.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default, one per core.")]


def repeatable(text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar="COL", help=f"{text} Repeatable.", rich_help_panel=panel)


Text = Annotated[list[str] | None, repeatable("Never read this column as numbers.", "Kinds")]
Numeric = Annotated[list[str] | None, repeatable("Bin this column.", "Kinds")]
Symbol = Annotated[list[str] | None, repeatable("Take each value of this column as a symbol.", "Kinds")]
Lookahead = Annotated[int, typer.Option(help="2 also finds conditions that only matter together.")]


@dataclass(frozen=True)
class DiscoverOptions(ReaderOptions):
    """Print the rules that predict a column of a log from its earlier rows: its classes, or its number."""

    logs: Logs
    target: Annotated[list[str], repeatable("The column or attribute to predict, or COL=VALUE for one kind of event.")]
    horizon: Horizon
    within: Annotated[
        str | None,
        typer.Option(
            metavar="SPAN",
            help="Forecast whether a target follows this soon: steps, a duration such as 7D, or episode.",
            rich_help_panel=_FORECASTS,
        ),
    ] = None
    lead: Annotated[
        str | None,
        typer.Option(metavar="SPAN", help="Skip this long before that span begins.", rich_help_panel=_FORECASTS),
    ] = None
    test_from: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Train on what came before, and score the rest.", rich_help_panel=_FORECASTS),
    ] = None
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="CHANCE", help=f"Raises an alarm in that test; {THRESHOLD} by default.", rich_help_panel=_FORECASTS
        ),
    ] = None
    page: Annotated[
        Path | None,
        typer.Option(
            "--report", metavar="F.html", help="Write a page of risks, scores and rules.", rich_help_panel=_FORECASTS
        ),
    ] = None
    episode: Episode = None
    time: Time = None
    time_unit: TimeUnit = None
    step: Step = None
    attributes: AttributesFile = None
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="Use only these, beside the target.")] = None
    given: Annotated[list[str] | None, repeatable("A column that is known in the target's own step.")] = None
    exclude: Annotated[list[str] | None, repeatable("A column that no rule may use, such as the target.")] = None
    save: Annotated[Path | None, typer.Option(help="Save the model, for pulse forecast and pulse predict.")] = None
    plot: Plot = None
    json: Annotated[bool, typer.Option("--json", help="Print all rules and scores as JSON.")] = False
    top: Annotated[int, typer.Option(min=1, help="How many rules to print.")] = 15
    l1: Annotated[str, typer.Option(help="significant (clean rules), cv (best prediction) or a number.")] = (
        "significant"
    )
    gradual: Annotated[bool, typer.Option("--gradual", help="Reach one lag further per round, as in the paper.")] = (
        False
    )
    lookahead: Lookahead = 1
    conditions: Annotated[
        Literal["exact", "rich"] | None, typer.Option(help="rich tries every kind; with a duration, the default.")
    ] = None
    windows: Annotated[bool, typer.Option("--windows", help="Also try ranges of lags, for delays that vary.")] = False
    thresholds: Annotated[bool, typer.Option("--thresholds", help="Also try cuts on numeric columns.")] = False
    scalar: Annotated[list[str] | None, repeatable("Also let this column's number multiply a rule.")] = None
    max_order: Annotated[int | None, typer.Option(help="The most conditions in a rule.")] = None
    certify: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Prove that no rule is missing. Needs a number for --l1.")
    ] = None
    holdout: Annotated[bool, typer.Option(help="Score a held-out fifth. With --l1, that takes a second fit.")] = True
    threads: Threads = None
    checkpoint: Annotated[
        Path | None, typer.Option(help="Write each round here; if the file exists, go on from it.")
    ] = None
    scheduler: Scheduler = None
    bins: Annotated[int, typer.Option(help="Quantile bins of a numeric column.", rich_help_panel="Kinds")] = 5
    numeric: Numeric = None
    symbol: Symbol = None
    text: Text = None


@dataclass(frozen=True)
class ForecastOptions(ReaderOptions):
    """List a log's episodes by risk, each with its main reasons."""

    model: Model
    logs: Logs
    attributes: AttributesFile = None
    time: OtherTime = None
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Use only events up to this time; by default, all.")
    ] = None
    only_open: Annotated[
        bool,
        typer.Option("--open", help="Leave out the episodes that are over at the log's end, or have their outcome."),
    ] = False
    top: Annotated[int, typer.Option(min=1, help="How many episodes to print.")] = 10
    out: Annotated[Path | None, typer.Option(help="Write all episodes to this CSV file.")] = None
    json: Annotated[bool, typer.Option("--json", help="Print all episodes as JSON.")] = False
    time_unit: TimeUnit = None
    threads: Threads = None
    text: Text = None


@dataclass(frozen=True)
class PredictOptions(ReaderOptions):
    """Write each row's class probabilities or number. The log needs the model's episode and time, and what it uses."""

    model: Model
    logs: Logs
    out: Annotated[Path | None, typer.Option(help="The CSV file to write; by default, standard output.")] = None
    top: Annotated[int | None, typer.Option(min=1, help="Write only this many classes a row, the likeliest.")] = None
    attributes: AttributesFile = None
    time: OtherTime = None
    time_unit: TimeUnit = None
    threads: Threads = None
    text: Text = None


@dataclass(frozen=True)
class GraphOptions(ReaderOptions):
    """Print which kinds of event, or numeric columns, precede which others, with their delays."""

    logs: Logs
    horizon: Horizon
    episode: Episode = None
    time: Time = None
    time_unit: TimeUnit = None
    step: Step = None
    attributes: AttributesFile = None
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="Use only these.")] = None
    exclude: Annotated[list[str] | None, repeatable("A column to leave out.")] = None
    plot: Annotated[Path | None, typer.Option(help="Draw the graph with its delays: .png, .svg or .pdf.")] = None
    out: Annotated[Path | None, typer.Option(help="Write all edges to this CSV file.")] = None
    json: Annotated[bool, typer.Option("--json", help="Print all edges as JSON.")] = False
    top: Annotated[int, typer.Option(min=1, help="How many edges to print.")] = 30
    threads: Threads = None
    scheduler: Scheduler = None
    numeric: Numeric = None
    symbol: Symbol = None
    text: Text = None


AgentKind = Annotated[
    Literal["crf", "linear-q", "utree-model", "utree-value"] | None,
    typer.Option(case_sensitive=False, help="By default, crf."),
]
AgentSteps = Annotated[int, typer.Option(min=1, max=10_000_000, help="Steps to learn from.")]
Discount = Annotated[float | None, typer.Option(help="By default, the agent's.")]
AgentL1 = Annotated[str | None, typer.Option(help="For crf and linear-q: auto, significant, a number, or cv for crf.")]
AgentConditions = Annotated[
    Literal["exact", "rich"] | None,
    typer.Option(
        help="For crf and linear-q: rich adds first and last values, counts and leads. crf uses it when acting."
    ),
]
MaxSeconds = Annotated[float | None, typer.Option(help="Of each fit, which then keeps the best model that it has.")]
TopRules = Annotated[int, typer.Option(min=1, help="How many rules of each kind to print.")]
SaveAgent = Annotated[Path | None, typer.Option(help="Save the agent, for pulse.load or pulse train --resume.")]


@dataclass(frozen=True)
class MazeOptions:
    """Learn one of the paper's mazes, then print the rules and the reward reached."""

    name: Annotated[Literal["2x2", "4x4", "cheese"], typer.Argument(case_sensitive=False)]
    agent: AgentKind = "crf"
    steps: AgentSteps = 10_000
    learn: Annotated[bool, typer.Option("--learn", help="Act and refit in turns; else the steps are random.")] = False
    seed: Annotated[int, typer.Option(min=0)] = 0
    horizon: Annotated[int | None, typer.Option(help="By default, the paper's: 3 for 4x4, else 2.")] = None
    discount: Discount = None
    l1: AgentL1 = None
    lookahead: Lookahead = 1
    conditions: AgentConditions = None
    max_seconds: MaxSeconds = None
    top: TopRules = 12
    save: SaveAgent = None


@dataclass(frozen=True)
class TrainOptions:
    """Learn a Gymnasium environment with discrete actions by acting in it, then print the rules and the reward."""

    env: Annotated[str, typer.Argument(metavar="ENV_ID", help="As in FrozenLake-v1. MODULE:ID imports a module first.")]
    agent: AgentKind = None
    steps: AgentSteps = 20_000
    seed: Annotated[int, typer.Option(min=0)] = 0
    horizon: Annotated[int | None, typer.Option(help="How many past steps a rule may use; by default, 6.")] = None
    discount: Discount = None
    l1: AgentL1 = None
    lookahead: Lookahead = 1
    conditions: AgentConditions = None
    max_seconds: MaxSeconds = None
    test_steps: Annotated[int, typer.Option(min=1, help="Steps on which the agent is then scored.")] = 10_000
    top: TopRules = 12
    save: SaveAgent = None
    resume: Annotated[Path | None, typer.Option(metavar="FILE", help="Go on from a saved agent and its steps.")] = None


@dataclass(frozen=True)
class DemoOptions:
    """Find the delayed causes of failures in a simulated log of pumps, then forecast which will fail next."""

    plot: Plot = None
    log: Annotated[Path | None, typer.Option(help="Also write the log here as CSV, to try pulse discover on.")] = None


@dataclass(frozen=True)
class SampleOptions:
    """Write a simulated log to try the other commands on, as CSV files in a folder of the same name."""

    name: Annotated[
        Literal["fleet", "alarms"],
        typer.Argument(help="A year of 150 pumps that fail, or a month of alarms that set each other off."),
    ]
