"""The speed of PULSE's agents on the 4x4 maze, on one thread.  python -m bench.pulse.agents"""

import time
from collections.abc import Callable

import gymnasium as gym
import numpy as np
from scipy import sparse

import pulse
from pulse._agents.base import knowledge_of
from pulse._agents.experience import Experience
from pulse._agents.lspi import LSPI, CountedSteps
from pulse._data.history import source_of

STEPS = 1_000_000
DISCOUNT = 0.5
ACTIONS = 5


def seconds(function: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def scipy_update(design: sparse.csr_array, steps: CountedSteps) -> Callable[[np.ndarray], np.ndarray]:
    """The greedy policy and its matrix. What no policy changes is computed once, as it is in `LSPI`."""
    here = design[steps.state * ACTIONS + steps.action]
    weighted = (here.T * steps.count).tocsr()
    gram = (weighted @ here).toarray()

    def update(x: np.ndarray) -> np.ndarray:
        values = (design @ x).reshape(-1, ACTIONS)
        policy = np.argmax(values >= values.max(axis=1, keepdims=True) - 1e-9, axis=1)
        return gram - DISCOUNT * (weighted @ design[steps.following * ACTIONS + policy[steps.following]]).toarray()

    return update


def compare(label: str, ours: LSPI, design: sparse.csr_array, steps: CountedSteps, x: np.ndarray) -> None:
    theirs = scipy_update(design, steps)
    np.testing.assert_allclose(ours.system(ours.policy(x))[0], theirs(x), rtol=1e-5, atol=1e-3)
    slow = seconds(lambda: theirs(x))
    fast = seconds(lambda: ours.system(ours.policy(x)), 9)
    print(f"  {label}: SciPy {1e3 * slow:.2f} ms, pulse {1e3 * fast:.2f} ms, {slow / fast:.1f}x")


def lspi_update(history: pulse.History, agent: pulse.LinearQAgent) -> None:
    problem = agent._problem(Experience(source_of(history), agent.bins, {}))
    ids = problem.vocabulary.ids
    data = problem.transitions
    loss = problem.loss([(ids(f.conditions), problem.terms.numbers[f.outcome]) for f in agent.features_])
    x = np.r_[knowledge_of(agent).heads[0].intercepts, [feature.weight for feature in agent.features_]]
    print(f"One LSPI update, {STEPS:,} steps, {len(agent.features_)} features")
    merged = loss._lspi.steps
    design = loss._design
    number = np.random.default_rng(0).permutation(np.repeat(np.arange(len(merged.count)), merged.count.astype(int)))
    each = CountedSteps(*(column[number] for column in merged[:4]), np.ones(int(data.count.sum())))
    compare("SciPy on a row per step, pulse as the agent runs it", loss._lspi, design, each, x)
    in_order = CountedSteps(*(column[np.sort(number)] for column in merged[:4]), each.count)
    compare("both on a row per step, sorted", LSPI(design, ACTIONS, in_order, DISCOUNT, False), design, in_order, x)
    compare(f"both on the {len(merged.count):,} distinct transitions", loss._lspi, design, merged, x)


def decisions_per_second(agent, env: gym.Env, steps: int) -> float:
    """`act` and `observe`, from a reset, without the environment's time."""
    agent.reset(env.reset(seed=0)[0])
    spent = 0.0
    for _ in range(steps):
        began = time.perf_counter()
        action = agent.act()
        paused = time.perf_counter()
        observation, reward, *_ = env.step(action)
        resumed = time.perf_counter()
        agent.observe(action, observation, reward)
        spent += paused - began + time.perf_counter() - resumed
    return steps / spent


def main() -> None:
    env = gym.make("pulse/DelayedMaze4x4-v0").unwrapped
    short = pulse.collect(env, 10_000, 101)
    long = pulse.collect(env, STEPS, 101)
    for agent in (pulse.CRFAgent(3, n_threads=1), pulse.LinearQAgent(3, DISCOUNT, n_threads=1)):
        quick = seconds(lambda agent=agent: agent.fit(short))
        rates = [decisions_per_second(agent, env, steps) for steps in (21, 100_000)]
        slow = seconds(lambda agent=agent: agent.fit(long))
        print(f"{agent}: 10,000 steps in {quick:.2f} s, {STEPS:,} in {slow:.2f} s, {slow / quick:.1f}x")
        print(f"  decisions a second: {rates[0]:,.0f} on the first lap, {rates[1]:,.0f} over 100,000 steps", flush=True)
    lspi_update(long, agent)


if __name__ == "__main__":
    main()
