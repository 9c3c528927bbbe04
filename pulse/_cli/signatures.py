"""Each command's options and help. They are apart from its work, so that --help imports nothing slow.

This help is the options' reference. Typer shows a default by itself, unless it is None: then the text must say it.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from swar._io.reader_options import ReaderOptions

DEFAULT_THRESHOLD = 0.5

# The headings under which --help lists the options.
_LOG = "The log"
_KINDS = "Kinds of column"
_FORECASTS = "Forecasts"
_SEARCH = "The search for rules"
_COMPUTING = "Computing"
OUTPUT = "Output"


def option(heading: str | None, metavar: str | None, text: str, *flags: str, **limits: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel=heading, **limits)


Logs = Annotated[
    list[Path],
    typer.Argument(
        metavar="LOG...",
        help="A CSV, TSV, Parquet, JSON Lines, Excel or XES file, or a folder or quoted glob of Parquet files. "
        "Several are merged into one log.",
    ),
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from pulse discover --save.")]
Episode = Annotated[
    str | None,
    option(
        _LOG,
        "COL",
        "The column that says which machine, user or case a row is about. Each is looked at apart from the others. "
        "By default, the log is one episode; in XES, each trace is one.",
    ),
]
Time = Annotated[
    list[str] | None,
    option(
        _LOG,
        "COL",
        "The column of times. Give it twice for a date and a time of day. By default, rows keep the file's order; "
        "XES has its own times.",
    ),
]
OtherTime = Annotated[
    list[str] | None,
    option(_LOG, "COL", "The column of times. Give it twice for a date and a time of day. By default, the model's."),
]
_TIME_UNIT_HELP = "Read times that are numbers as so many D, h, min, s, ms, us or ns since 1970."
TimeUnit = Annotated[str | None, option(_LOG, "UNIT", f"{_TIME_UNIT_HELP} By default, they stay plain numbers.")]
OtherTimeUnit = Annotated[str | None, option(_LOG, "UNIT", f"{_TIME_UNIT_HELP} By default, the model's unit.")]
Step = Annotated[
    str | None,
    option(_LOG, "SPAN", "Divide time into steps of this length, such as 5min. By default, each row is a step."),
]
AttributesFile = Annotated[
    Path | None,
    option(_LOG, "FILE", "A table with a row per episode: the episode column, and fixed facts such as a site."),
]
OtherAttributesFile = Annotated[
    Path | None,
    option(_LOG, "FILE", "A table with a row per episode. It is needed if the model's rules use such a table."),
]
Numeric = Annotated[
    list[str] | None,
    option(_KINDS, "COL", "Treat this column as amounts. Whole numbers are otherwise categories. Repeatable."),
]
Symbol = Annotated[
    list[str] | None,
    option(_KINDS, "COL", "Treat each value of this column as a category of its own. Repeatable."),
]
Text = Annotated[
    list[str] | None,
    option(_KINDS, "COL", "Read this column as text, even where it looks like numbers. Repeatable."),
]
Plot = Annotated[
    Path | None,
    option(OUTPUT, "FILE", "Draw up to 12 of the strongest rules, with their delays and weights: PNG, SVG or PDF."),
]
Threads = Annotated[int | None, option(_COMPUTING, "N", "The number of threads. By default, one per core.", min=1)]
Scheduler = Annotated[
    str | None,
    option(_COMPUTING, "ADDRESS", "Run on the Dask cluster with this scheduler. By default, on this machine."),
]
LOOKAHEAD_HELP = "1 or 2. With 2, also try pairs of conditions, to find those that matter only together."


@dataclass(frozen=True)
class DiscoverOptions(ReaderOptions):
    """Find the rules that predict a column of a log from its earlier rows.

    Example: pulse discover events.csv --target event=failure --episode pump --time time --step 5min --horizon 24
    """

    logs: Logs
    target: Annotated[
        list[str],
        option(
            None,
            "COL",
            "The column or attribute to predict, or COL=VALUE for one kind of event. A numeric column is predicted "
            "as a number. Repeat it to predict columns jointly or, with --within, any of several events.",
        ),
    ]
    horizon: Annotated[
        str, option(None, "SPAN", "How far back a rule may look: a number of steps, or a duration such as 60D.")
    ]

    episode: Episode = None
    time: Time = None
    time_unit: TimeUnit = None
    step: Step = None
    attributes: AttributesFile = None
    columns: Annotated[
        str | None,
        option(
            _LOG,
            "A,B",
            "Use only these columns, beside the target and those of --given. If none of them is from --attributes, "
            "all attributes are used too. By default, all columns.",
        ),
    ] = None
    exclude: Annotated[
        list[str] | None,
        option(_LOG, "COL", "A column that no rule may use. Name the target to shut out its own past. Repeatable."),
    ] = None
    given: Annotated[
        list[str] | None,
        option(_LOG, "COL", "A column that is known already in the predicted step, such as an action. Repeatable."),
    ] = None

    within: Annotated[
        str | None,
        option(
            _FORECASTS,
            "SPAN",
            "Forecast whether the target occurs in this span after each row, or a numeric target's total: a number of "
            "steps, a duration such as 7D, or the word episode for the rest of it. By default, predict the next step.",
        ),
    ] = None
    lead: Annotated[
        str | None,
        option(_FORECASTS, "SPAN", "Let the span of --within begin this much later. By default, it begins at once."),
    ] = None
    test_from: Annotated[
        str | None,
        option(
            _FORECASTS,
            "TIME",
            "Train on the rows before this time, such as 2026-01-15, and score the rest. --save and --report then "
            "get that model. By default, train on the whole log.",
        ),
    ] = None
    threshold: Annotated[
        float | None,
        option(
            _FORECASTS,
            "CHANCE",
            f"With --test-from, a forecast of at least this chance raises an alarm. By default, {DEFAULT_THRESHOLD}.",
        ),
    ] = None

    top: Annotated[int, option(OUTPUT, "N", "How many rules to print, the strongest first.", min=1)] = 15
    save: Annotated[
        Path | None, option(OUTPUT, "FILE", "Save the model, for pulse forecast, pulse predict or pulse.load.")
    ] = None
    page: Annotated[
        Path | None,
        option(OUTPUT, "FILE", "Write an HTML page of the episodes at risk, the scores and the rules.", "--report"),
    ] = None
    plot: Plot = None
    json: Annotated[bool, option(OUTPUT, None, "Print the model, all rules and the scores as JSON.", "--json")] = False
    holdout: Annotated[
        bool,
        option(
            OUTPUT,
            None,
            "Print the loss on a held-out fifth of the log. With --l1 cv or a number, that takes a second fit.",
        ),
    ] = True

    l1: Annotated[
        str,
        option(
            _SEARCH,
            "CHOICE",
            "Which rules to keep: significant for those that chance cannot explain; cv for the best predictions, with "
            "many more rules and more time; or a number, which is an L1 penalty.",
        ),
    ] = "significant"
    conditions: Annotated[
        Literal["exact", "rich"] | None,
        option(
            _SEARCH,
            None,
            "exact tries only a value at a lag. rich also tries windows, thresholds, sets, counts, absences and more. "
            "By default, rich for a forecast or if --horizon is a duration, and else exact.",
        ),
    ] = None
    windows: Annotated[bool, option(_SEARCH, None, "Also try ranges of lags, for delays that vary.", "--windows")] = (
        False
    )
    thresholds: Annotated[
        bool, option(_SEARCH, None, 'Also try "at least" and "below" on numeric columns.', "--thresholds")
    ] = False
    scalar: Annotated[
        list[str] | None, option(_SEARCH, "COL", "Also let this column's number multiply a rule's weight. Repeatable.")
    ] = None
    lookahead: Annotated[int, option(_SEARCH, "N", LOOKAHEAD_HELP)] = 1
    max_order: Annotated[
        int | None,
        option(_SEARCH, "N", "The most conditions in a rule. By default, 4 for a forecast, and else no limit."),
    ] = None
    gradual: Annotated[
        bool,
        option(
            _SEARCH,
            None,
            "Look only one lag further than the rules so far, as in the PULSE paper. That can miss a far cause. "
            "By default, try all lags at once.",
            "--gradual",
        ),
    ] = False
    certify: Annotated[
        float | None,
        option(
            _SEARCH,
            "SECONDS",
            "Spend up to this long on proving that no rule of exact conditions is missing. Needs a number for --l1.",
        ),
    ] = None

    threads: Threads = None
    scheduler: Scheduler = None
    checkpoint: Annotated[
        Path | None,
        option(
            _COMPUTING,
            "FILE",
            "Keep the fit's progress here, so that the same command can go on after an interruption. "
            "A finished fit removes the file.",
        ),
    ] = None

    bins: Annotated[int, option(_KINDS, "N", "Divide each numeric column into this many equally full ranges.")] = 5
    numeric: Numeric = None
    symbol: Symbol = None
    text: Text = None


@dataclass(frozen=True)
class ForecastOptions(ReaderOptions):
    """List a log's episodes by risk, each with its main reasons.

    The log is read as for pulse predict. A model that was fitted without --within forecasts the next step.
    """

    model: Model
    logs: Logs
    at: Annotated[
        str | None,
        option(
            None,
            "TIME",
            "Forecast as of this time, from the events up to it. A date alone is the midnight at which it begins. "
            "By default, the log's end.",
        ),
    ] = None
    only_open: Annotated[
        bool,
        option(
            None,
            None,
            "Leave out the episodes that are over at the log's end, and those whose target attribute has a value. "
            "By default, list all that have begun.",
            "--open",
        ),
    ] = False
    attributes: OtherAttributesFile = None
    time: OtherTime = None
    time_unit: OtherTimeUnit = None
    top: Annotated[int, option(OUTPUT, "N", "How many episodes to print.", min=1)] = 10
    out: Annotated[
        Path | None,
        option(OUTPUT, "FILE", "Write all episodes as CSV, each with its last event, forecast and three reasons."),
    ] = None
    json: Annotated[bool, option(OUTPUT, None, "Print the question and all episodes as JSON.", "--json")] = False
    threads: Threads = None
    text: Text = None


@dataclass(frozen=True)
class PredictOptions(ReaderOptions):
    """Write a saved model's prediction for each row or step of a log, as CSV.

    The log needs the model's episode and time columns, and those that its rules use, as far back as they look.

    The model remembers --step, --time-unit, --time-format and --missing.
    """

    model: Model
    logs: Logs
    attributes: OtherAttributesFile = None
    time: OtherTime = None
    time_unit: OtherTimeUnit = None
    out: Annotated[Path | None, option(OUTPUT, "FILE", "The file to write. By default, standard output.")] = None
    top: Annotated[
        int | None,
        option(OUTPUT, "N", "Write only each row's N likeliest classes. By default, every class's chance.", min=1),
    ] = None
    threads: Threads = None
    text: Text = None


@dataclass(frozen=True)
class GraphOptions(ReaderOptions):
    """Print which kinds of event, or numeric columns, precede which others, with their delays.

    Example: pulse graph events.csv --episode pump --time time --horizon 2h
    """

    logs: Logs
    horizon: Annotated[
        str, option(None, "SPAN", "The longest delay to look for: a number of steps, or a duration such as 2h.")
    ]
    episode: Episode = None
    time: Time = None
    time_unit: TimeUnit = None
    step: Annotated[
        str | None,
        option(
            _LOG,
            "SPAN",
            "Divide time into steps of this length, such as 5min. Keep it below the shortest delay. By default, "
            "a fine step is chosen if --horizon is a duration, and else each row is a step.",
        ),
    ] = None
    attributes: AttributesFile = None
    columns: Annotated[str | None, option(_LOG, "A,B", "Use only these columns. By default, all.")] = None
    exclude: Annotated[list[str] | None, option(_LOG, "COL", "A column to leave out. Repeatable.")] = None
    top: Annotated[int, option(OUTPUT, "N", "How many edges between different nodes to print.", min=1)] = 30
    plot: Annotated[
        Path | None,
        option(
            OUTPUT,
            "FILE",
            "Draw the 20 strongest edges with their delays: PNG, SVG or PDF. A larger graph also gets a table of its "
            "edges, among up to 40 nodes.",
        ),
    ] = None
    out: Annotated[
        Path | None, option(OUTPUT, "FILE", "Write all edges as CSV, with their delays in seconds or in steps.")
    ] = None
    json: Annotated[bool, option(OUTPUT, None, "Print all edges as JSON.", "--json")] = False
    threads: Threads = None
    scheduler: Scheduler = None
    numeric: Numeric = None
    symbol: Symbol = None
    text: Text = None


@dataclass(frozen=True)
class DemoOptions:
    """Find the delayed causes of failures in a simulated log of pumps, then forecast which will fail next."""

    plot: Plot = None
    log: Annotated[Path | None, option(OUTPUT, "FILE", "Also write the log as CSV, to try pulse discover on.")] = None


@dataclass(frozen=True)
class SampleOptions:
    """Write a simulated log to try the other commands on, as CSV files in a folder of the same name."""

    name: Annotated[
        Literal["fleet", "alarms"],
        typer.Argument(help="A year of 150 pumps that fail, or a month of alarms that set each other off."),
    ]
