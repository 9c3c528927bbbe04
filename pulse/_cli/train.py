"""`pulse train`: an agent learns any environment by acting in it."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from pulse._agents.base import Agent, known_steps
from pulse._cli.agent_signatures import DEFAULT_TRAIN_HORIZON, TrainOptions
from pulse._cli.agents import new_agent, print_rules
from pulse._envs.channels import channel_spaces
from pulse._envs.rollout import actions_of, play
from pulse._loading import load
from swar._io.atomic import check_outputs
from swar._io.environments import env_from_id
from swar._io.names import listed
from swar._io.terminal import notices, results

SETTINGS = ("agent", "horizon", "discount", "l1", "conditions")  # which a saved agent has already


def train(options: TrainOptions) -> None:
    agent = _resumed(options) if options.resume else new_agent(options, DEFAULT_TRAIN_HORIZON, verbose=True)
    check_outputs([], options.save)
    with env_from_id(options.env) as whole_env:
        actions_of(whole_env)
        env = _without_text(whole_env)
        _learn(agent, env, options)
        print_rules(agent, options.top)
        _print_score(agent, env, options.test_steps, options.seed + 1)


def _learn(agent: Agent, env: gym.Env, options: TrainOptions) -> None:
    """After Ctrl-C or an error, the turns that have ended are saved too."""
    earlier = known_steps(agent)
    try:
        agent.learn(env, options.steps, options.seed)
    except BaseException:
        if options.save and known_steps(agent) > earlier:
            agent.save(options.save)
            again = f"--resume {options.save} --save {options.save}"
            notices.print(f"Saved the agent after {known_steps(agent):,} steps. Add more with {again}.")
        raise
    if options.save:
        agent.save(options.save)


def _resumed(options: TrainOptions) -> Agent:
    given = [name for name in SETTINGS if getattr(options, name) is not None]
    if options.lookahead != 1:
        given.append("lookahead")
    if given:
        raise ValueError(f"A resumed agent keeps its settings. Leave out --{given[0]}.")
    agent = load(str(options.resume))
    if not isinstance(agent, Agent):
        raise ValueError(f"{options.resume} holds a {type(agent).__name__}, not an agent.")
    agent.verbose = True
    agent.max_seconds = options.max_seconds
    return agent


def _without_text(env: gym.Env) -> gym.Env:
    """Drops the parts of a Dict observation that no agent can read, such as MiniGrid's mission."""
    if not isinstance(space := env.observation_space, spaces.Dict):
        return env
    unread = [key for key, part in space.items() if not _has_channels(part)]
    if len(unread) in (0, len(space)):
        return env
    notices.print(f"Leaving out the observation's {listed(unread)}: an agent reads only numbers.")
    return gym.wrappers.FilterObservation(env, [key for key in space if key not in unread])


def _has_channels(space: spaces.Space) -> bool:
    try:
        list(channel_spaces(space))
    except ValueError:
        return False
    return True


def _print_score(agent: Agent, env: gym.Env, steps: int, seed: int) -> None:
    returns: list[float] = []
    for step in play(env, steps, seed, lambda _: agent.act(), agent):
        if step.reward is None:  # a reset
            returns.append(0)
        else:
            returns[-1] += step.reward
    results.print(f"Reward per step: {sum(returns) / steps:.4g} over {steps:,} steps.")
    if whole := returns[:-1]:  # the last episode may be unfinished
        results.print(f"Return per episode: {np.mean(whole):.4g} over {len(whole):,} episodes.")
