"""Learns, evaluates and checkpoints in turn. The other files derive from the plan and results in the checkpoint."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from swar._agents.config import TD3Config
from swar._agents.dyn_swar import DynSWAR
from swar._agents.td3 import TD3, attach_env, trainer_of
from swar._agents.td_swar import TDSWAR
from swar._envs.action_space import MAX_ACTION_SIZE
from swar._envs.making import make_env, make_envs
from swar._io.atomic import remove_leftovers, replacing
from swar._io.csv_output import write_csv
from swar._io.damage import COUNT, require, require_fields, restoring
from swar._loading import load
from swar._selection.progress import reporting
from swar._training.outputs import plot_curve, tensorboard
from swar._training.plan import MAX_ENVS, Plan

_AGENTS: dict[str, Any] = {"td3": TD3, "td-swar": TDSWAR, "dyn-swar": DynSWAR}
_STEPS_PER_REPORT = 100
_SAMPLED_STATES = 1_000  # over which the dimensions in use are averaged
_MAX_EVAL_EPISODES = 10_000_000  # a run is saved only after it has played them all


class Training:
    """`asked` holds some of `Plan`'s fields. The rest are the checkpoint's, or else the defaults."""

    def __init__(self, folder: Path, asked: dict[str, Any], resume: bool, device: str = "auto") -> None:
        self.folder = folder
        self.checkpoint = folder / "checkpoint.swar"
        if not self.checkpoint.exists():
            self.plan = Plan(**asked)
            self.agent = self._new_agent(device)
        elif resume:
            self.agent = load(self.checkpoint, device=device)
            metadata = getattr(self.agent, "metadata", None)
            if not isinstance(metadata, dict) or "plan" not in metadata:
                raise ValueError(f"{self.checkpoint} was not written by swar train. Choose another --out.")
            with restoring(self.checkpoint):
                earlier = _saved_plan(metadata["plan"])
                _check_results(metadata["results"])
            self.plan = earlier.resumed_with(asked)
            attach_env(self.agent, make_envs(self.plan.env, self.plan.redundant, self.plan.envs))
        else:
            raise ValueError(f"{folder} already holds a run. Add --resume to go on with it, or choose another --out.")
        self.agent.metadata["plan"] = asdict(self.plan)
        self.results: list[dict[str, float]] = self.agent.metadata.setdefault("results", [])

    def evaluations(self, verbose: bool = False) -> Iterator[dict[str, float]]:
        """Train until the plan's steps are done, and give each result once its checkpoint is written."""
        plan = self.plan
        agent = self.agent
        self.folder.mkdir(parents=True, exist_ok=True)
        remove_leftovers(self.folder)
        self._write_results()  # a kill may have come between the checkpoint and these
        with ExitStack() as stack:
            assert agent.env is not None
            stack.callback(agent.env.close)
            env = stack.enter_context(closing(make_env(plan.env, plan.redundant)))
            log = stack.enter_context(tensorboard(self.folder / "tensorboard", agent.num_timesteps))
            while agent.num_timesteps < plan.steps:
                began = time.perf_counter()
                next_evaluation = (agent.num_timesteps // plan.eval_every + 1) * plan.eval_every
                self._learn(min(next_evaluation, plan.steps), verbose)
                returns = agent.evaluate(env, plan.eval_episodes, plan.seed)
                earlier_seconds = self.results[-1]["seconds"] if self.results else 0
                result = {
                    "steps": agent.num_timesteps,
                    "return": float(returns.mean()),
                    "return_std": float(returns.std()),
                    "dimensions": trainer_of(agent).dimensions_in_use(_SAMPLED_STATES),
                    "seconds": earlier_seconds + time.perf_counter() - began,
                }
                self.results.append(result)
                log(result)
                agent.save(self.checkpoint)
                self._write_results()
                yield result

    def _new_agent(self, device: str) -> TD3:
        plan = self.plan
        if plan.algo == "td3" and plan.recipe != Plan.recipe:
            raise ValueError("Plain TD3 has no selector, so it takes no --recipe.")
        options = {} if plan.algo == "td3" else {"recipe": plan.recipe}
        env = make_envs(plan.env, plan.redundant, plan.envs)
        config = TD3Config(warmup=plan.warmup, buffer_size=plan.buffer_size)
        return _AGENTS[plan.algo](env, plan.seed, device, config, **options)

    def _learn(self, goal: int, verbose: bool) -> None:
        first = self.agent.num_timesteps
        with reporting(verbose) as report:
            while (done := self.agent.num_timesteps) < goal:
                report(f"Steps {first + 1:,} to {goal:,}", (done - first) / (goal - first))
                self.agent.learn(min(_STEPS_PER_REPORT, goal - done))

    def _write_results(self) -> None:
        if self.results:
            table = pd.DataFrame(self.results).round(3)
            write_csv(table, self.folder / "results.csv")
            with replacing(self.folder / "curve.png") as scratch:
                plot_curve(table, self.plan).savefig(scratch)


def _saved_plan(stored: dict[str, Any]) -> Plan:
    plan = Plan(**stored)
    require_fields(
        vars(plan),
        env=str,
        algo=lambda name: name in _AGENTS,
        recipe=str,
        redundant=range(MAX_ACTION_SIZE),
        seed=COUNT,
        warmup=COUNT,
        steps=int,
        eval_every=lambda steps: type(steps) is int and steps > 0,
        eval_episodes=range(1, _MAX_EVAL_EPISODES + 1),
        envs=range(1, MAX_ENVS + 1),
    )
    return plan


def _check_results(results: Any) -> None:
    require(isinstance(results, list) and results, "it has no results")
    for result in results:
        require_fields(result, steps=COUNT, return_std=Real, dimensions=float, seconds=float, **{"return": Real})
