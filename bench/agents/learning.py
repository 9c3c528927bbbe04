"""When does each agent pass −200 on Pendulum with 100 redundant dimensions, and where does it end?

python -m bench.agents.learning [--seeds 101 102 103] [--agents Dyn-SWAR …]

The first 5,000 steps are random. Every 1,000 steps, the agent plays the same 50 episodes without noise.
"""

import gymnasium as gym

import swar
from bench.common import SEEDS, parser_for, print_table
from bench.swar.common import cached, prepare
from swar._agents.td3 import trainer_of

WARMUP = 5_000
STEPS = 25_000
GOAL_RETURN = -200
AGENTS = {
    "Dyn-SWAR": (swar.DynSWAR, "fast", False),
    "TD-SWAR": (swar.TDSWAR, "fast", False),
    "Dyn-SWAR, bf16": (swar.DynSWAR, "fast", True),
    "TD-SWAR, bf16": (swar.TDSWAR, "fast", True),
    "Dyn-SWAR, ic-invase": (swar.DynSWAR, "ic-invase", False),
    "TD-SWAR, ic-invase": (swar.TDSWAR, "ic-invase", False),
}


def learn(name: str, seed: int) -> dict:
    kind, recipe, bf16 = AGENTS[name]
    env, test_env = (swar.RedundantActions(gym.make("Pendulum-v1"), 100, shuffle_seed=seed) for _ in range(2))
    agent = kind(env, seed, "cpu", swar.TD3Config(warmup=WARMUP, bf16=bf16), recipe).learn(WARMUP)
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
