"""A changed file is refused in one line, or else can be used. MUTATIONS=2000 searches more widely."""

import contextlib
import os
import re

import pytest

from swar._io.archive import save_archive
from tests.damage.mutations import mutated, read
from tests.damage.samples import SAMPLES

N_MUTATIONS = int(os.environ.get("MUTATIONS", 20))
# A change may also give a sound file that does not suit the caller's arguments.
UNSUITED = "no code is stored|a fit with another|The agent (acts|observes)|takes no env|run to resume|not written by"


def try_out(sample, path):
    """Whether it opened."""
    try:
        opened = sample.open(path)
    except ValueError as error:
        assert str(error).isprintable()
        assert str(error).startswith(f"{path} is damaged") or re.search(UNSUITED, str(error))
        return False
    if hasattr(opened, "save"):
        opened.save(path)
        sample.open(path)
    for use in sample.uses:
        with contextlib.suppress(ValueError):  # a renamed column, say, is not in the log
            use(opened)
    return True


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.no_cover
def test_a_changed_file_is_refused_or_usable(name, tmp_path):
    sample = SAMPLES[name]
    path = tmp_path / "checkpoint.swar"
    sample.write(path)
    sound = read(path)
    opened = sample.open(path)
    for use in sample.uses:
        use(opened)

    for seed in range(N_MUTATIONS):
        archive, change = mutated(sound, f"{name} {seed}")
        save_archive(path, archive)
        print(seed, change)  # the last one shown has failed
        try_out(sample, path)
