"""The options and help of `pulse maze` and `pulse train`. Like the other commands', they import nothing slow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer

from pulse._cli.signatures import LOOKAHEAD_HELP, OUTPUT, option

DEFAULT_TRAIN_HORIZON = 6
_AGENT = "The agent"  # a heading in --help

AgentKind = Annotated[
    Literal["crf", "linear-q", "utree-model", "utree-value"] | None,
    option(
        _AGENT,
        "KIND",
        "crf, the default, learns rules for what follows each action, and plans with them. linear-q learns rules for "
        "each action's value. utree-model and utree-value do those two things with a decision tree.",
        case_sensitive=False,
        show_default=False,
    ),
]
AgentSteps = Annotated[int, option(None, "N", "How many steps to learn from.", min=1, max=10_000_000)]
Seed = Annotated[int, option(None, "N", "Seeds the environment and the random actions.", min=0)]
Discount = Annotated[
    float | None,
    option(_AGENT, "SHARE", "What a reward is worth one step later: at least 0, and below 1. By default, 0.95."),
]
AgentL1 = Annotated[
    str | None,
    option(
        _AGENT,
        "CHOICE",
        "Which rules to keep: auto, the default, for a good policy; significant for fewer, to read as findings; cv "
        "(crf only) for the best predictions; or a number, which is an L1 penalty. Not for the trees.",
    ),
]
AgentLookahead = Annotated[int, option(_AGENT, "N", f"{LOOKAHEAD_HELP} Not for the trees.")]
AgentConditions = Annotated[
    Literal["exact", "rich"] | None,
    option(
        _AGENT,
        None,
        "exact tries only a value at a lag. rich also remembers beyond the horizon: first and last values, counts and "
        "leads. By default, rich where crf learns by acting, and else exact. Not for the trees.",
    ),
]
MaxSeconds = Annotated[
    float | None,
    option(
        _AGENT,
        "SECONDS",
        "A time budget for each fit, which then keeps its best model. Learning by acting has about a dozen fits. "
        "By default, no limit.",
    ),
]
TopRules = Annotated[
    int, option(OUTPUT, "N", "How many rules to print on the reward, and how many of the others.", min=1)
]


@dataclass(frozen=True)
class MazeOptions:
    """Learn one of the PULSE paper's mazes, then print the rules, and the reward beside the best possible."""

    name: Annotated[
        Literal["2x2", "4x4", "cheese"],
        typer.Argument(
            case_sensitive=False,
            help="2x2 has one delayed reward. 4x4 has ten, and doors. In cheese, the agent sees only the walls.",
        ),
    ]
    steps: AgentSteps = 10_000
    learn: Annotated[
        bool, option(None, None, "Learn by acting. By default, fit once to random steps, as in the paper.", "--learn")
    ] = False
    seed: Seed = 0
    agent: AgentKind = "crf"
    horizon: Annotated[
        int | None, option(_AGENT, "N", "How many steps back a rule may look. By default, 3 for 4x4, and else 2.")
    ] = None
    discount: Discount = None
    l1: AgentL1 = None
    lookahead: AgentLookahead = 1
    conditions: AgentConditions = None
    max_seconds: MaxSeconds = None
    top: TopRules = 12
    save: Annotated[Path | None, option(OUTPUT, "FILE", "Save the agent, for pulse.load or pulse train --resume.")] = (
        None
    )


@dataclass(frozen=True)
class TrainOptions:
    """Learn a Gymnasium environment with discrete actions by acting in it, then print the rules and the reward."""

    env: Annotated[
        str,
        typer.Argument(
            metavar="ENV_ID",
            help="A Gymnasium id, such as FrozenLake-v1. MODULE:ID imports a module first. For a file of your own in "
            "this folder, put PYTHONPATH=. before the command.",
        ),
    ]
    steps: AgentSteps = 20_000
    test_steps: Annotated[
        int, option(None, "N", "How many steps to score the agent on afterwards, without exploring.", min=1)
    ] = 10_000
    seed: Seed = 0
    resume: Annotated[
        Path | None,
        option(
            None,
            "FILE",
            "Go on from a saved agent, for --steps further steps. It keeps its settings, but for --max-seconds.",
        ),
    ] = None
    agent: AgentKind = None
    horizon: Annotated[
        int | None, option(_AGENT, "N", f"How many steps back a rule may look. By default, {DEFAULT_TRAIN_HORIZON}.")
    ] = None
    discount: Discount = None
    l1: AgentL1 = None
    lookahead: AgentLookahead = 1
    conditions: AgentConditions = None
    max_seconds: MaxSeconds = None
    top: TopRules = 12
    save: Annotated[
        Path | None,
        option(OUTPUT, "FILE", "Save the agent with its steps, also after Ctrl-C, for --resume or pulse.load."),
    ] = None
