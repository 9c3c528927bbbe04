"""`pulse sample`."""

from pathlib import Path

from pulse._cli.signatures import SampleOptions
from pulse._report.figures import counted
from pulse._samples.alarms import ALARMS_TRUTH, alarm_tables
from pulse._samples.fleet import FLEET_TRUTH, fleet_tables
from swar._io.csv_output import write_csv
from swar._io.terminal import results

_SAMPLES = {"fleet": (fleet_tables, FLEET_TRUTH), "alarms": (alarm_tables, ALARMS_TRUTH)}


def sample(options: SampleOptions) -> None:
    make_tables, truth = _SAMPLES[options.name]
    tables = {Path(options.name, path): table for path, table in make_tables().items()}
    for path in tables:
        if path.exists():
            raise FileExistsError(f"{path} exists already. Remove it, or run this command in another folder.")
    for path, table in tables.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_csv(table, path)
        results.print(f"{path}: {counted(len(table), 'row')} of {', '.join(table.columns)}", soft_wrap=True)
    for line in truth.splitlines():
        results.print(line, soft_wrap=True)
