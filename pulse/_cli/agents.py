"""What `pulse maze` and `pulse train` share: an agent from the options, and its rules in print."""

from typing import Any

from pulse._agents.base import Agent
from pulse._agents.crf_agent import CRFAgent
from pulse._agents.linear_q import LinearQAgent
from pulse._agents.utree_agents import UTreeModelAgent, UTreeValueAgent
from pulse._cli.agent_signatures import MazeOptions, TrainOptions
from pulse._cli.options import penalty
from pulse._envs.channels import REWARD
from swar._io.terminal import results

AGENTS: dict[str, type[Agent]] = {
    "crf": CRFAgent,
    "linear-q": LinearQAgent,
    "utree-model": UTreeModelAgent,
    "utree-value": UTreeValueAgent,
}


def new_agent(options: MazeOptions | TrainOptions, default_horizon: int, verbose: bool) -> Agent:
    kind = options.agent or "crf"
    search: dict[str, Any] = {
        "l1": options.l1 and penalty(options.l1),
        "lookahead": None if options.lookahead == 1 else options.lookahead,
        "conditions": options.conditions,
    }
    if kind.startswith("utree") and any(value is not None for value in search.values()):
        raise ValueError("--conditions, --l1 and --lookahead apply to the agents crf and linear-q only.")
    settings = search | {"discount": options.discount, "max_seconds": options.max_seconds}
    given: dict[str, Any] = {name: value for name, value in settings.items() if value not in (None, "")}
    return AGENTS[kind](default_horizon if options.horizon is None else options.horizon, verbose=verbose, **given)


def print_rules(agent: Agent, top: int) -> None:
    rules = agent.rules()
    rules["on_reward"] = [[each.channel for each in feature.outcome] == [REWARD] for feature in agent.features_]
    others = " on what is observed" if isinstance(agent, CRFAgent) else ""
    for is_reward, some in reversed(list(rules.groupby("on_reward"))):
        kind = " on the reward" if is_reward else others
        results.print(f"{min(top, len(some)):,} of {len(some):,} rules{kind}, with weight and support:")
        for rule, weight, support, _ in some.head(top).itertuples(index=False):
            results.print(f"  {weight:+7.2f} {support:>7,}  {rule}", soft_wrap=True)
