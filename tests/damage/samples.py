"""A file of every saved kind, with how it is opened and all that is then done with it."""

import json
import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import pandas as pd

import pulse
import swar
from pulse._model.checkpoint import Checkpoint
from pulse._model.estimator import task_of
from pulse._model.parameters import arguments_to_json
from swar._training.run import Training
from tests.agents.toys import Aim, late_sliders, small
from tests.pulse.plant_log import case_log, plant_log

TESTS = Path(__file__).parents[1]


class Sample(NamedTuple):
    write: Callable[[Path], Any]
    open: Callable[[Path], Any]
    uses: list[Callable[[Any], Any]]  # each is tried, though another has raised a ValueError


def kept(name):
    return partial(shutil.copy, TESTS / name)


def kept_json(name):
    return json.loads((TESTS / name).read_text(encoding="utf-8"))


def model_sample(write, log):
    def predict(model):
        return getattr(model, "predict_proba", model.predict)(log()), model.predict(log())

    uses = [
        predict,
        lambda model: (model.rules(), model.importances(), repr(model), str(model.certificate_)),
        lambda model: model.score(log()),
        lambda model: model.forecast(log()),
        lambda model: model.stream(log()).forecast(0),
    ]
    return Sample(write, pulse.load, uses)


def fitted_sample(model, log):
    return model_sample(lambda path: model.fit(log()).save(path), log)


def stream_sample(model, log, n_seen):
    def go_on(stream):
        for event in log()[n_seen : n_seen + 20].to_dict("records"):
            stream.forecast(event.get(model.episode))
            stream.update(event)
        stream.close(event.get(model.episode))

    uses = [lambda stream: [stream.forecast(name) for name in list(stream._memories)], go_on]
    return Sample(lambda path: model.fit(log()).stream(log()[:n_seen]).save(path), pulse.load, uses)


def checkpoint_sample(write, model, log):
    def checked(path):
        Checkpoint(path, task_of(model, log()), arguments_to_json(model._arguments()), model._TARGET)
        return path

    return Sample(write, checked, [lambda path: model.fit(log(), checkpoint=path)])


def pulse_agent_sample(write, maze):
    history = cache(lambda: pulse.collect(gym.make(maze), 40))
    uses = [
        lambda agent: (agent.action_values(), agent.observe(agent.act(), 0, 0.0), agent.act()),
        lambda agent: pulse.evaluate(agent, gym.make(maze), 5),
        lambda agent: pulse.TEFObservation(gym.make(maze), agent).reset(),
        lambda agent: agent.rules(),
        lambda agent: agent.refit(history()),
    ]
    return Sample(write, pulse.load, uses)


def invase_sample(name):
    table = pd.DataFrame(kept_json(f"swar/saved/{name}.json")["X"])
    uses = [lambda model: (model.predict(table), model.select(table, 2), model.transform(table))]
    return Sample(kept(f"swar/saved/{name}.swar"), swar.load, uses)


def aim():
    return swar.RedundantActions(Aim(), 3)


def td3_sample(write, make_env=aim):
    uses = [
        lambda agent: (agent.predict([0.5], deterministic=False), agent.q_values([0.5]), agent.action_mask([0.5])),
        lambda agent: agent.learn(3),
    ]
    return Sample(write, partial(swar.load, env=make_env(), device="cpu"), uses)


def write_run(path):
    plan = {"env": "Pendulum-v1", "algo": "td3", "steps": 4, "eval_episodes": 1}
    training = Training(path.parent / "run", plan, resume=False, device="cpu")
    training.agent = small(swar.TD3, gym.make("Pendulum-v1", max_episode_steps=5), warmup=2, hidden=(4,))
    training.agent.metadata = {"plan": vars(training.plan), "results": training.results}
    list(training.evaluations())
    shutil.copy(training.checkpoint, path)


def open_run(path):
    return Training(path.parent, {"env": "Pendulum-v1", "steps": 6}, resume=True, device="cpu")


@cache
def clocked_log():
    return pulse.History(kept_json("pulse/saved/crf-1.json")["log"], "machine", "time", step="5min")


@cache
def log_in_time():
    stored = kept_json("pulse/saved/crf-in-time-3.json")
    return pulse.History(stored["tables"], "case", "time", time_unit="s", attributes=stored["attributes"])


@cache
def heat_log():
    return pulse.History({"load": [90.5, 10, 10, 10], "speed": [50, 50, 52, 50], "heat": [0.5, 1.5, 5, 6]})


@cache
def word_log():
    step = np.arange(600)
    word = np.array(["on", "off", "idle"])[step**2 // 7 % 3]
    return pulse.History({"word": word, "level": step * 37 % 101 / 2, "y": np.roll(word == "on", 2)})


@cache
def wear_log():
    load = np.random.default_rng(0).normal(50, 5, 200)
    return pd.DataFrame({"load": load, "wear": 2 * np.roll(load, 2)})


@cache
def cases():
    log, outcomes = case_log(60)
    return pulse.History(log, "unit", "time", attributes=outcomes[["unit", "end"]])


fleet = cache(partial(plant_log, 4, 60))
DAILY = {"episode": "unit", "time": "time", "step": "1D", "n_threads": 1}
SAMPLES = {
    "CRF 1": model_sample(kept("pulse/saved/crf-1.safetensors"), clocked_log),
    "CRF 2": model_sample(kept("pulse/saved/crf-2.safetensors"), clocked_log),
    "CRF 3, in time": model_sample(kept("pulse/saved/crf-in-time-3.safetensors"), log_in_time),
    "CRF 4": model_sample(kept("pulse/saved/crf-4.safetensors"), clocked_log),
    "CRF of two targets": fitted_sample(pulse.CRF(["y", "word"], 2, l1=0.003, certify=1, max_order=1), word_log),
    "Regressor 1": model_sample(kept("pulse/saved/regressor-1.safetensors"), heat_log),
    "Regressor 4": model_sample(kept("pulse/saved/regressor-4.safetensors"), heat_log),
    "forecast of an event": fitted_sample(pulse.CRF("event=fault", "4D", within="2D", **DAILY), fleet),
    "forecast of a count": fitted_sample(
        pulse.Regressor("event=fault", "4D", within="2D", lead="1h", episode="unit", time="time"), fleet
    ),
    "forecast of an attribute": fitted_sample(pulse.CRF("end", 4), cases),
    "stream of a forecast": stream_sample(pulse.CRF("event=fault", "4D", within="2D", **DAILY), fleet, 60),
    "stream of scalars": stream_sample(pulse.Regressor("wear", 2, scalars="load"), wear_log, 10),
    **{
        f"checkpoint {version}": checkpoint_sample(
            kept(f"pulse/saved/checkpoint-{version}.safetensors"), pulse.CRF("y", 3), word_log
        )
        for version in (1, 4)
    },
    **{
        f"{kind} {version}": pulse_agent_sample(
            kept(f"pulse_agents/saved/{kind}-{version}.safetensors"), "pulse/DelayedMaze2x2-v0"
        )
        for kind in ("CRFAgent", "LinearQAgent", "UTreeModelAgent", "UTreeValueAgent")
        for version in (1, 2, 3)
    },
    "InvaseRegressor, fast": invase_sample("format-1-fast-regressor"),
    "InvaseRegressor 2": invase_sample("format-2-budget-regressor"),
    "InvaseClassifier, paper": invase_sample("format-1-paper-classifier"),
    "ActionSelector": Sample(
        kept("agents/saved/format-1-selector.swar"),
        swar.load,
        [lambda selector: selector.select(np.eye(6)), lambda selector: selector.select(np.eye(6), np.eye(6))],
    ),
    **{name: td3_sample(kept(f"agents/saved/format-1-{name}.swar")) for name in ("td3", "td-swar", "dyn-swar")},
    "ActionSelector 2": Sample(
        kept("agents/saved/format-2-selector.swar"),
        swar.load,
        [lambda selector: (selector.select(np.eye(6)), selector.evidence())],
    ),
    "dyn-swar 2": td3_sample(kept("agents/saved/format-2-dyn-swar.swar"), partial(late_sliders, 2, redundant=1)),
    "td-swar in its warm-up": td3_sample(
        lambda path: small(swar.TDSWAR, aim(), recipe="ic-invase", warmup=5, hidden=(4,)).learn(4).save(path)
    ),
    "run": Sample(write_run, open_run, [lambda training: list(training.evaluations())]),
}
