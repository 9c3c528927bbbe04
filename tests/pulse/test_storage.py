import datetime
import decimal
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._rules.storage import VERSION
from swar._io.archive import load_archive, save_archive
from swar._io.atomic import replacing
from swar._io.labels import label_from_json, label_to_json
from tests.pulse.logs import alarm_log

SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def path(tmp_path):
    pulse.CRF("y", 3).fit(pulse.History(alarm_log())).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "settings", [{"target": ("y", "x"), "l1": 0.004, "given": ("a",)}, {"target": "b=on"}, {"target": "y"}]
)
def test_a_saved_model_opens_whole(tmp_path, settings):
    frame = alarm_log(1_000).assign(x=np.random.default_rng(1).normal(size=1_000), case=lambda f: f.index // 20)
    history = pulse.History(frame, episode="case")
    model = pulse.CRF(horizon=np.int64(3), expansion=pulse.Gradual(3), **settings).fit(history)
    model.save(tmp_path / "model")
    loaded = pulse.load(tmp_path / "model")
    for name in ("features_", "channels_", "rounds_", "l1_", "target", "given", "horizon", "l1", "expansion"):
        assert getattr(loaded, name) == getattr(model, name)
    assert loaded.classes_.tolist() == model.classes_.tolist()
    np.testing.assert_array_equal(loaded.predict_proba(history), model.predict_proba(history))


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_every_format_opens(version):
    model = pulse.load(SAVED / f"crf-{version}.safetensors")
    expected = json.loads((SAVED / "crf-1.json").read_text(encoding="utf-8"))
    history = pulse.History(expected["log"], "machine", "time", step="5min")
    assert model.rules()["rule"].tolist() == expected["rules"]
    np.testing.assert_allclose(model.predict_proba(history)[:, 1], expected["chances"])


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_checkpoint_of_every_format_resumes(version, tmp_path, capsys):
    step = np.arange(600)
    word = np.array(["on", "off", "idle"])[step**2 // 7 % 3]
    log = pulse.History({"word": word, "level": step * 37 % 101 / 2, "y": np.roll(word == "on", 2)})
    path = shutil.copy(SAVED / f"checkpoint-{version}.safetensors", tmp_path)
    model = pulse.CRF("y", 3, verbose=True).fit(log, checkpoint=path)
    assert "resuming from 1 rules" in capsys.readouterr().err
    assert model.rules()["rule"].tolist() == ["word = on (2 steps earlier) → y = True more likely"]


def test_a_newer_or_foreign_file_is_refused_by_name(path):
    archive = load_archive(path, {"pulse.CRF": VERSION})
    save_archive(path, replace(archive, version=VERSION + 1))
    with pytest.raises(ValueError, match=f"model has format {VERSION + 1}"):
        pulse.load(path)
    save_archive(path, replace(archive, kind="swar.InvaseClassifier"))
    with pytest.raises(ValueError, match=r"model holds a swar\.InvaseClassifier"):
        pulse.load(path)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-1] + bytes([b[-1] ^ 1]), lambda b: b"", lambda b: b"a,b\n1,2\n"]
)
def test_a_damaged_file_is_refused_by_name(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="model is damaged"):
        pulse.load(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    before = path.read_bytes()
    with pytest.raises(OSError, match="disk full"), replacing(path) as scratch:
        scratch.write_bytes(b"half")
        raise OSError("disk full")
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.parametrize(
    "label",
    ["7", 7, 7.5, np.inf, True, b"x", (1, "a"), decimal.Decimal("1.10"), datetime.date(2020, 1, 2), datetime.time(3, 4),
     pd.Timestamp("2020-01-02 03:04", tz="UTC"), pd.Timedelta("1.5s"), pd.Interval(0, 5)],
)  # fmt: skip
def test_labels_keep_their_type(label):
    restored = label_from_json(json.loads(json.dumps(label_to_json(label))))
    assert (restored, type(restored)) == (label, type(label))
