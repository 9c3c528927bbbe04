"""Does ActionSelector find each motor's delay, among 100 redundant dimensions at random positions?

python -m bench.agents.delays [--steps 15000] [--seeds 101 102 103]

The motors are 0 to 8 steps late, each by another amount. A gradual one also keeps 70% of its last output. The late
bonus is one more dimension, which moves only the reward, 5 steps later. A cell counts the seeds in which every
dimension's delay is right.
"""

import gymnasium as gym
import numpy as np

import swar
from bench.agents.tasks import TASKS, LateBonus, LateMotors
from bench.common import SEEDS, parser_for, print_table
from bench.swar.common import prepare

KINDS = ["Late", "Late and gradual", "Late, with a late bonus"]
MAX_DELAY = 8
INERTIA = 0.7
BONUS_DELAY = 5


def is_exact(task: str, kind: str, steps: int, seed: int) -> bool:
    robot = gym.make(TASKS[task])
    delays = np.random.default_rng(seed).permutation(MAX_DELAY + 1)[: robot.action_space.shape[0]].tolist()
    robot = LateMotors(robot, delays, INERTIA if "gradual" in kind else 0)
    if "bonus" in kind:
        robot = LateBonus(robot, BONUS_DELAY)
        delays = [*delays, BONUS_DELAY]
    env = swar.RedundantActions(robot, 100, shuffle_seed=seed)
    truth = np.full(env.action_space.shape, -1)
    truth[env.true_dimensions] = delays
    selector = swar.ActionSelector(random_state=seed, device="cpu").fit(*swar.random_transitions(env, steps, seed))
    return np.array_equal(selector.delays_, truth)


def row(task: str, steps: int, seeds: list[int]) -> list[str]:
    counts = (sum(is_exact(task, kind, steps, seed) for seed in seeds) for kind in KINDS)
    return [TASKS[task], *(f"{count} of {len(seeds)}" for count in counts)]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--steps", type=int, default=15_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS[:3])
    options = parser.parse_args()
    prepare()
    print_table(["Task", *KINDS], (row(task, options.steps, options.seeds) for task in TASKS))


if __name__ == "__main__":
    main()
