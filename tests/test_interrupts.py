"""Ctrl-C ends a command quietly, with status 130."""

import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import runpy, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
def press():
    signal.raise_signal(signal.SIGINT)
def on_import(name, action):
    sys.addaudithook(lambda event, details: event == "import" and details[0] == name and action())
"""
AS_MODULE = "runpy.run_module('{}', run_name='__main__')"
AS_SCRIPT = "from {}._cli import main; main()"


def outcome(code, *arguments):
    command = [sys.executable, "-uc", PRELUDE + code, *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    return ended.returncode, ended.stdout, ended.stderr


def outcome_of_work(work, folder=None):
    """Of a command that cleans up after `work`."""
    code = f"""
from swar._io.interrupts import unwinding_on_ctrl_c
with unwinding_on_ctrl_c():
    try:
{textwrap.indent(work, " " * 8)}
        time.sleep(30)
        print("not stopped")
    finally:
        print("cleaned up")
"""
    return outcome(f"sys.path.append({str(folder)!r})\n{code}")


@pytest.mark.parametrize(
    ("start", "command", "module"),
    [
        (AS_SCRIPT, "pulse --help", "swar._io.interrupts"),
        (AS_MODULE, "swar --help", "swar._io.interrupts"),
        (AS_MODULE, "pulse --help", "typer"),
        (AS_SCRIPT, "swar --help", "rich.markdown"),
        (AS_MODULE, "pulse demo", "numpy"),
        (AS_SCRIPT, "swar train Pendulum-v1", "numpy"),
    ],
)
def test_during_start_up(start, command, module):
    package, *arguments = command.split()
    assert outcome(f"on_import({module!r}, press)\n{start.format(package)}", *arguments) == (130, "", "")


@pytest.mark.parametrize(
    "work",
    [
        "press()",
        "try:\n    press()\nexcept KeyboardInterrupt:\n    raise ValueError('Query interrupted')",
        "class Dropped:\n    def __del__(self):\n        press()\nDropped()",
    ],
    ids=["plainly", "turned into an error", "in a finalizer"],
)
def test_work_is_cleaned_up(work):
    assert outcome_of_work(work) == (130, "cleaned up\n", "")


@pytest.mark.parametrize(("presses", "output"), [(1, "imported\ncleaned up\n"), (2, "")])
def test_only_a_second_one_breaks_into_an_import(presses, output, tmp_path):
    (tmp_path / "fragile.py").write_text("from __main__ import press\n" + "press()\n" * presses + "print('imported')")
    assert outcome_of_work("import fragile", tmp_path) == (130, output, "")


def test_a_background_job_goes_on():
    code = f"signal.signal(signal.SIGINT, signal.SIG_IGN)\non_import('typer', press)\n{AS_SCRIPT.format('pulse')}"
    assert outcome(code, "--help")[0] == 0
