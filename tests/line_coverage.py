"""A pytest plugin that finds which lines ran, for coverage.py to report: `pytest -p tests.line_coverage`.

On Python 3.11, coverage.py's tracer slows all Python code, that of libraries too, and the suite takes 1.4 times as
long. Here each of our statements sets a flag instead. SlipCover's probes are as fast, but they cannot be pickled, and
we send functions to clusters. From Python 3.12 on, `pytest --cov` with `core = "sysmon"` can replace this file.
"""

import ast
import io
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from itertools import takewhile

import coverage
import pytest

PACKAGES = ("pulse", "swar")
FLAGS = "__has_run__"  # a global of each module: a list with a flag for each line

flags_by_path = {}
results_of_workers = []


def flag_setters(node):
    """Statements that flag the first line of `node`, and its decorators."""
    lines = [each.lineno for each in (*getattr(node, "decorator_list", ()), node)]
    setters = [ast.parse(f"{FLAGS}[{line}] = True").body[0] for line in lines]
    for setter in setters:
        for part in ast.walk(setter):
            ast.copy_location(part, node)
    return setters


def must_come_first(statement):
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or (isinstance(statement, ast.ImportFrom) and statement.module == "__future__")


def with_flag_setters(statements):
    first = list(takewhile(must_come_first, statements))
    flagged = first + [setter for statement in first for setter in flag_setters(statement)]
    for statement in statements[len(first) :]:
        flagged += [*flag_setters(statement), statement]
    return flagged


def add_flag_setters(node):
    if any("numba" in ast.unparse(decorator) for decorator in getattr(node, "decorator_list", ())):
        return  # Numba could not compile them
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            add_flag_setters(child)
    for block in ("body", "orelse", "finalbody"):
        if hasattr(node, block):
            setattr(node, block, with_flag_setters(getattr(node, block)))
    if isinstance(node, ast.ExceptHandler):
        node.body[:0] = flag_setters(node)
    elif isinstance(node, ast.match_case):
        node.body[:0] = flag_setters(node.pattern)


class FlaggingLoader(SourceFileLoader):
    def exec_module(self, module):
        source = self.get_source(self.name)
        tree = ast.parse(source, self.path)
        add_flag_setters(tree)
        vars(module)[FLAGS] = flags_by_path.setdefault(self.path, [False] * (source.count("\n") + 2))
        exec(compile(tree, self.path, "exec", dont_inherit=True), vars(module))


class FlaggingFinder:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] not in PACKAGES:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = FlaggingLoader(name, spec.origin)
        return spec


def lines_run():
    return {path: [line for line, has_run in enumerate(flags) if has_run] for path, flags in flags_by_path.items()}


def pytest_load_initial_conftests():
    sys.meta_path.insert(0, FlaggingFinder())


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["lines_run"] = lines_run()


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    results_of_workers.append(getattr(node, "workeroutput", {}).get("lines_run", {}))  # a crashed one has none


def pytest_terminal_summary(terminalreporter, config):
    """Also writes `.coverage`, for `coverage html` and the like."""
    if hasattr(config, "workeroutput"):
        return
    measured = coverage.Coverage()
    measured.erase()
    data = measured.get_data()
    for lines in (lines_run(), *results_of_workers):
        data.add_lines(lines)
    data.touch_files([str(path) for package in PACKAGES for path in (config.rootpath / package).rglob("*.py")])
    measured.report(file=(report := io.StringIO()))
    terminalreporter.section("coverage")
    terminalreporter.write(report.getvalue())
