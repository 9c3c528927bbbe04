"""When does each agent pass −200 on Pendulum, and where does it end?

python -m bench.agents.learning [--seeds 101 102 103] [--agents Dyn-SWAR …]

There are 100 redundant dimensions. The first 5,000 steps are random. Every 1,000 steps, the agent plays the same 50
episodes without noise.
"""

from typing import NamedTuple

import gymnasium as gym

import swar
from bench.agents.tasks import LateMotors
from bench.common import SEEDS, parser_for, print_table
from bench.swar.common import cached, prepare
from swar._agents.td3 import trainer_of

WARMUP = 5_000
STEPS = 25_000
GOAL_RETURN = -200


class Setting(NamedTuple):
    kind: type[swar.DynSWAR | swar.TDSWAR]
    recipe: str = "fast"
    bf16: bool = False
    delay: int = 0


AGENTS = {
    "Dyn-SWAR": Setting(swar.DynSWAR),
    "Dyn-SWAR, motor 3 steps late": Setting(swar.DynSWAR, delay=3),
    "TD-SWAR": Setting(swar.TDSWAR),
    "Dyn-SWAR, bf16": Setting(swar.DynSWAR, bf16=True),
    "TD-SWAR, bf16": Setting(swar.TDSWAR, bf16=True),
    "Dyn-SWAR, ic-invase": Setting(swar.DynSWAR, "ic-invase"),
    "TD-SWAR, ic-invase": Setting(swar.TDSWAR, "ic-invase"),
}


def make_env(delay: int, seed: int) -> gym.Env:
    return swar.RedundantActions(LateMotors(gym.make("Pendulum-v1"), [delay]), 100, shuffle_seed=seed)


def learn(name: str, seed: int) -> dict:
    kind, recipe, bf16, delay = AGENTS[name]
    test_env = make_env(delay, seed)
    agent = kind(make_env(delay, seed), seed, "cpu", swar.TD3Config(warmup=WARMUP, bf16=bf16), recipe).learn(WARMUP)
    returns = {steps: agent.learn(1_000).evaluate(test_env, 50).mean() for steps in range(6_000, STEPS + 1, 1_000)}
    passed = next((steps for steps, mean in returns.items() if mean > GOAL_RETURN), None)
    return {"passed": passed, "last": returns[STEPS], "dimensions": trainer_of(agent).dimensions_in_use(1_000)}


def row(name: str, seeds: list[int]) -> list[str]:
    runs = [cached("pendulum", learn, name, seed) for seed in seeds]
    formats = {"passed": ",", "last": ".0f", "dimensions": ".1f"}
    cells = (["never" if run[key] is None else format(run[key], form) for run in runs] for key, form in formats.items())
    return [name, *map(" / ".join, cells)]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS[:3])
    parser.add_argument("--agents", choices=AGENTS, nargs="+", default=list(AGENTS))
    options = parser.parse_args()
    prepare()
    header = ["Agent", f"Steps to pass {GOAL_RETURN}", f"Return at {STEPS:,}", "Dimensions in use"]
    print_table(header, (row(name, options.seeds) for name in options.agents))


if __name__ == "__main__":
    main()
