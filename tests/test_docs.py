"""Runs the manual. A page's blocks run in order, in one namespace and one folder, and `TRAINING_STEPS` is cut short.

A comment after `print(...)` is a line that it prints. In a console block, the lines below a command, if any, are all
that it prints. "…" stands for skipped output: any lines if it is alone on its line, and else any part of that line.
Spacing, rules and bars do not count, and numbers may vary a little. `sh` blocks install things, and are not run.
"""

import doctest
import glob
import inspect
import pkgutil
import re
import shlex
from pathlib import Path

import pytest
import torch

import pulse
from tests.pulse.logs import local_cluster, write_parquet
from tests.released import surface

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
}
SCHEDULER = "tcp://127.0.0.1:8786"
LONG_TRAINING = re.compile(r"(?<=^TRAINING_STEPS = )[\d_]+", re.MULTILINE)

SKIPPED = "…"
NUMBER = re.compile(r"[-+]?\d+(?:,\d{3})*(?:\.(?P<decimals>\d+))?")
TOKEN = re.compile(rf"{NUMBER.pattern}|\w+|[^\s─-▟]")  # that range draws rules and bars
RELATIVE_TOLERANCE = 0.01  # processors round differently, and a fit carries that along
EXACT_BELOW = 1_000  # a smaller whole number is a lag, an index or a count of rules


def blocks(page):
    """Those that can be run."""
    found = re.findall(r"^```(\S*)\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)
    assert {language for language, _ in found} <= {"python", "console", "sh", "text", "{eval-rst}"}
    return [(language, code) for language, code in found if language in ("python", "console")]


def write_files(text):
    """Those that the page reads, but does not make."""
    if "parts/" in text:
        Path("parts").mkdir()
        write_parquet(pulse.datasets.planted_log(20_000, channels=4, rules=3).columns(), Path("parts/part-0.parquet"))


def as_a_shell_reads(command):
    return [match for word in shlex.split(command) for match in (sorted(glob.glob(word)) if "*" in word else [word])]


def tokens_by_line(text):
    lines = ([match[0] for match in TOKEN.finditer(line)] for line in text.splitlines())
    return [line for line in lines if line]


def same_token(shown, printed):
    number = NUMBER.fullmatch(shown)
    if not number or not NUMBER.fullmatch(printed):
        return shown == printed
    expected = float(shown.replace(",", ""))
    error = abs(float(printed.replace(",", "")) - expected)
    if number["decimals"] is None and abs(expected) < EXACT_BELOW:
        return error == 0
    error_in_last_digits = round(error * 10 ** len(number["decimals"] or ""), 6)
    return error <= RELATIVE_TOLERANCE * abs(expected) or error_in_last_digits <= 1


def same_line(shown, printed):
    return first_mismatch(shown, printed, same_token, wildcard=SKIPPED) is None


def first_mismatch(shown, printed, same, wildcard):
    """The index of the first shown item that does not fit, len(shown) if more is printed, and None if all is well."""
    ends = {0}  # how many printed items the shown ones so far can account for
    for index, item in enumerate(shown):
        if item == wildcard:
            ends = set(range(min(ends), len(printed) + 1))
        else:
            ends = {end + 1 for end in ends if end < len(printed) and same(item, printed[end])}
        if not ends:
            return index
    return None if len(printed) in ends else len(shown)


def assert_shows(shown, printed):
    lines = tokens_by_line(shown)
    index = first_mismatch(lines, tokens_by_line(printed), same_line, wildcard=[SKIPPED])
    if index is not None:
        place = f"at `{' '.join(lines[index])}`" if index < len(lines) else "after the last line shown"
        raise AssertionError(f"The output differs {place}.\n\nShown:\n{shown}\nPrinted:\n{printed}")


def shown_in_comments(code):
    """A `print` without a comment may print anything between them."""
    comments = re.findall(r"print\(.*\)  # (.*)", code)
    return "".join(f"{SKIPPED}\n{comment}\n" for comment in comments) + SKIPPED


@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page)))
@pytest.mark.no_cover
def test_a_pages_code_runs_and_prints_what_it_says(page, run_pulse, run_swar, capsys, request, tmp_path):
    write_files(PAGES[page])
    namespace = {"__name__": "page"}
    address = SCHEDULER
    if SCHEDULER in PAGES[page]:
        request.addfinalizer((cluster := local_cluster(tmp_path, n_workers=1, processes=False)).close)
        address = cluster.scheduler_address
    for language, block in blocks(page):
        code = LONG_TRAINING.sub("120", block.replace(SCHEDULER, address))
        if language == "python":
            with torch.random.fork_rng([]):
                exec(code, namespace)
            assert_shows(shown_in_comments(code), capsys.readouterr().out)
            continue
        for command, shown in re.findall(r"^\$ (.*)\n([^$]*)", code.replace("\\\n", ""), re.MULTILINE):
            program, *arguments = as_a_shell_reads(command)
            status, out, err = {"pulse": run_pulse, "swar": run_swar}[program](*arguments)
            assert status == 0, err
            if shown.strip():
                assert_shows(shown, out)


REPORT = """\
2 rules:
  1. if X3 = spike (30 min earlier)
     12.6% with it; support 9,543; weight +3.02   ████
  2. if X4 = restart
Loss: 0.004 nats
"""


@pytest.mark.parametrize(
    "shown",
    [
        REPORT,
        REPORT.replace("3.02", "3.04"),
        REPORT.replace("9,543", "9,560"),
        REPORT.replace("0.004", "0.005"),
        REPORT.replace("   ████", " ███\n\n──────"),
        REPORT.replace("12.6% with it", "…"),
        "2 rules:\n…\nLoss: … nats",
        "…\n2 rules:\n…\n2. if …\n…",
        "…\n… if …\nLoss: 0.004 nats",
    ],
)
def test_the_comparison_allows_rounding_layout_and_skipped_output(shown):
    assert_shows(shown, REPORT)


MISTAKES = {
    "wrong number": ("3.02", "3.12"),
    "wrong small number": ("0.004", "0.006"),
    "wrong count": ("9,543", "9,743"),
    "wrong lag": ("30 min", "31 min"),
    "wrong sign": ("+3.02", "-3.02"),
    "wrong name": ("X3", "X4"),
    "wrong operator": ("X3 =", "X3 ≠"),
    "swapped words": ("with it", "it with"),
    "swapped lines": ("  2. if X4 = restart\nLoss: 0.004 nats", "Loss: 0.004 nats\n  2. if X4 = restart"),
    "swapped lines around a skip": (REPORT, "…\nLoss: 0.004 nats\n…\n2 rules:\n…"),
    "missing word": (" earlier", ""),
    "missing first line": ("2 rules:\n", ""),
    "missing middle line": ("  2. if X4 = restart\n", ""),
    "missing last line": ("Loss: 0.004 nats\n", ""),
    "repeated line": ("2 rules:\n", "2 rules:\n2 rules:\n"),
    "skip past the end of a line": ("restart\nLoss: 0.004 nats", "…"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_comparison_catches(mistake):
    with pytest.raises(AssertionError, match="The output differs"):
        assert_shows(REPORT.replace(*MISTAKES[mistake]), REPORT)


def test_comments_come_in_the_order_of_printing():
    shown = shown_in_comments("print(a)  # 1\nprint(b)\nprint(c)  # (2,)\n")
    assert_shows(shown, "1\nanything\n(2,)\n")
    with pytest.raises(AssertionError, match="The output differs"):
        assert_shows(shown, "(2,)\nanything\n1\n")


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    assert page == "README.md" or f"({page})" in PAGES["README.md"]


def public_names():
    for module in surface.MODULES:
        for name in module.__all__:
            if not inspect.ismodule(getattr(module, name)):
                yield f"{module.__name__}.{name}"


def test_the_api_page_lists_the_public_names():
    listed = re.findall(r"^   ((?:pulse|swar)\.\S+)$", PAGES["docs/api.md"], re.MULTILINE)
    assert sorted(listed) == sorted(public_names())


def docstrings_with_examples():
    """By the first public name that has each."""
    found = {}
    for name in sorted(surface.names()):
        text = inspect.getdoc(pkgutil.resolve_name(name)) if is_defined(name) else None
        if text and ">>>" in text and text not in found.values():
            found[name] = text
    return found


def is_defined(name):
    """A dataclass's field need not be an attribute of the class."""
    owner, _, member = name.rpartition(".")
    return hasattr(pkgutil.resolve_name(owner), member)


EXAMPLES = docstrings_with_examples()


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_docstrings_example_prints_what_it_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], {}, name, None, 0)
    with torch.random.fork_rng([]):
        result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    assert result.failed == 0
