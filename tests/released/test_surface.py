"""Programs written against a release keep working."""

import json
from pathlib import Path

import pytest

from tests.released import surface

RECORDS = sorted(Path(__file__).parent.glob("*.json"))


@pytest.fixture(params=RECORDS, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


def accepts_old_calls(old, new):
    """Whether old parameters keep their places and defaults, and new ones are optional."""
    positional = [each for each in old if not each.startswith("*")]
    added = [each for each in new if each not in old]
    return (
        new[: len(positional)] == positional
        and set(old) <= set(new)
        and all("=" in each or each.startswith("**") for each in added)
    )


@pytest.mark.parametrize(
    ("new", "accepted"),
    [
        (["a", "b=1", "*, c=2"], True),
        (["a", "b=1", "d=0", "*, e=0", "*, c=2"], True),
        (["a", "d=0", "b=1", "*, c=2"], False),
        (["a", "b=5", "*, c=2"], False),
        (["a", "b=1"], False),
        (["a", "b=1", "*, c=2", "*, d"], False),
    ],
)
def test_only_optional_parameters_may_be_added(new, accepted):
    assert accepts_old_calls(["a", "b=1", "*, c=2"], new) == accepted


def test_names_and_signatures(released):
    today = surface.names()
    assert released["names"].keys() - today.keys() == set()
    for name, old in released["names"].items():
        assert today[name] is None if old is None else accepts_old_calls(old, today[name]), name


def test_flags(released):
    today = surface.flags()
    for flag, old in released["flags"].items():
        assert today.get(flag) in (old, old | {"repeatable": True}), flag
    commands = {tuple(flag.split()[:2]) for flag in released["flags"]}
    added = [flag for flag in today.keys() - released["flags"].keys() if tuple(flag.split()[:2]) in commands]
    assert [flag for flag in added if today[flag]["required"]] == []


def test_environments(released):
    assert set(released["environments"]) <= set(surface.environments())
