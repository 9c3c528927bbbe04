"""Describes the public names, signatures and flags.

To record a release, run this on its commit: python -m tests.released.surface > tests/released/COMMIT.json
"""

import dataclasses
import inspect
import json

import gymnasium
import typer

import pulse
import pulse._cli.commands
import pulse.datasets
import swar
import swar._cli.commands
import swar.datasets
import swar.metrics

MODULES = [pulse, pulse.datasets, swar, swar.datasets, swar.metrics]


def is_ours(thing):
    return getattr(thing, "__module__", "").split(".")[0] in ("pulse", "swar")


def parameters(function):
    """Each as in "name=default", with "*" before the keyword-only ones."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return [f"*, {each}" if each.kind == each.KEYWORD_ONLY else str(each) for each in bare]


def members(cls):
    """Methods with their parameters; properties and fields with None."""
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    own = [name for base in cls.__mro__ if is_ours(base) for name in vars(base)]
    for name in [*fields, *own]:
        if not name.startswith("_"):
            member = getattr(cls, name, None)
            yield name, parameters(member) if inspect.isroutine(member) else None


def public_names(module):
    if hasattr(module, "__all__"):
        return module.__all__
    return [name for name, thing in vars(module).items() if is_ours(thing) and not name.startswith("_")]


def names():
    found = {}
    for module in MODULES:
        for name in public_names(module):
            thing = getattr(module, name)
            path = f"{module.__name__}.{name}"
            found[path] = parameters(thing) if callable(thing) else None
            if inspect.isclass(thing):
                found |= {f"{path}.{member}": signature for member, signature in members(thing)}
    return found


def flags():
    found = {}
    for package in (pulse, swar):
        for name, command in typer.main.get_command(package._cli.commands.app).commands.items():
            arguments = [each for each in command.params if each.param_type_name == "argument"]
            for each in command.params:
                spellings = [f"argument {arguments.index(each)}"] if each in arguments else each.opts
                for spelling in [*spellings, *each.secondary_opts]:
                    found[f"{package.__name__} {name} {spelling}"] = {
                        "required": each.required,
                        "repeatable": each.multiple,
                        "default": str(each.default),
                    }
    return found


def environments():
    return [name for name in gymnasium.registry if name.startswith(("pulse/", "swar/"))]


if __name__ == "__main__":
    surface = {"names": names(), "flags": flags(), "environments": dict.fromkeys(environments())}
    sections = []
    for title, entries in surface.items():
        lines = ",\n".join(f"    {json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(entries.items()))
        sections.append(f'  "{title}": {{\n{lines}\n  }}')
    print("{\n" + ",\n".join(sections) + "\n}")
