"""`pulse predict`."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from pulse._cli import report
from pulse._cli.options import Log, Text, Threads
from pulse._crf.model import CRF
from pulse._data.history import History
from pulse._features import reach
from pulse._loading import load
from pulse._regression.model import Regressor
from swar._io.atomic import check_outputs, replacing
from swar._io.parquet import open_table
from swar._io.tables import csv_text
from swar._io.terminal import Decimal, Encoding, Missing, Skip, TimeFormat, notices


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From pulse discover --save.")],
    log: Log,
    out: Annotated[Path | None, typer.Option(help="The CSV file to write; by default, standard output.")] = None,
    threads: Threads = None,
    text: Text = None,
    time_format: TimeFormat = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = ".",
    skip: Skip = None,
    missing: Missing = None,
) -> None:
    """Write each row's class probabilities or number. The log needs the model's episode and time, and what it uses."""
    loaded = load(model)
    if not isinstance(loaded, CRF | Regressor):
        raise ValueError(f"{model} holds a pulse.{type(loaded).__name__}, not a model from pulse discover.")
    loaded.n_threads, fitted = threads, loaded._fitted
    time_format, missing = time_format or fitted.spelling.time_format, [*fitted.spelling.missing, *(missing or ())]
    spelling: dict[str, Any] = {"encoding": encoding, "decimal": decimal, "skip": skip, "missing": missing}
    table = open_table(log, **spelling)
    check_outputs([model, *table.paths], out)
    episode, time = (None if name is None else table.match(str(name)) for name in (fitted.episode, fitted.time))
    names = {table.match(str(name)): name for name in fitted.channels_used if name != fitted.episode}
    used = {found: fitted.alphabets[name] for found, name in names.items() if name in fitted.alphabets}
    # With no rules, any other column serves to count the rows.
    channels = list(names) or [name for name in table.names if name not in (episode, time)][:1]
    text = [*(text or ()), *(name for name in channels if not names or (name in used and used[name].has_text))]
    history = History.read(log, channels, episode, time, fitted.step, time_format=time_format, text=text, **spelling)
    report.warn_of_unseen_values(history, used)
    if out is None:
        sys.stdout.writelines(_csv_pieces(loaded, history))
        return
    with replacing(out) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_csv_pieces(loaded, history))
    notices.print(f"Wrote {len(history):,} rows to {out}.")


def _csv_pieces(model: CRF | Regressor, history: History) -> Iterator[str]:
    context = 1 + max((reach(rule.conditions) for rule in model.features_), default=0)
    for number, frame in enumerate(history._per_row(partial(_predictions, model), context)):
        yield csv_text(frame, header=number == 0)


def _predictions(model: CRF | Regressor, history: History) -> pd.DataFrame:
    target = model._fitted.target
    if isinstance(model, Regressor):
        return pd.DataFrame({f"predicted {target.name}": model.predict(history)})
    chances, names = model.predict_proba(history), target.channels
    if target.event is not None:
        event = target.alphabets[names[0]].labels[target.event]
        return pd.DataFrame({f"P({names[0]}={event})": chances @ model.classes_})
    values = model.classes_.tolist() if len(names) > 1 else [(label,) for label in model.classes_.tolist()]
    outcomes = [", ".join(f"{name}={value}" for name, value in zip(names, row, strict=True)) for row in values]
    return pd.DataFrame(chances, columns=[f"P({outcome})" for outcome in outcomes])
