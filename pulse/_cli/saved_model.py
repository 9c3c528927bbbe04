"""A model from `pulse discover --save`, and a log that is read as that model's was."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pulse._cli.signatures import ForecastOptions, PredictOptions
from pulse._crf.model import CRF
from pulse._data.alphabet import UNSEEN, Alphabet
from pulse._data.files import LogFiles, Request
from pulse._data.history import History, history_from, source_of
from pulse._data.schema import check_time_unit
from pulse._data.source import Source, find_channel
from pulse._loading import load
from pulse._model.estimator import rule_set_of
from pulse._regression.model import Regressor
from pulse._rules.rule_set import RuleSet
from swar._io.atomic import check_outputs
from swar._io.names import has_column, listed
from swar._io.tables import Options


def read_model_and_log(
    options: ForecastOptions | PredictOptions, all_columns: bool = False
) -> tuple[RuleSet[Any], Source]:
    """An --out that cannot be written is refused before the reading."""
    loaded = load(options.model)
    if not isinstance(loaded, CRF | Regressor):
        raise ValueError(f"{options.model} holds a pulse.{type(loaded).__name__}, not a model from pulse discover.")
    rule_set: RuleSet[Any] = rule_set_of(loaded)
    schema = rule_set.schema
    check_time_unit(options.time_unit)
    schema = replace(
        schema, time_format=options.time_format or schema.time_format, time_unit=options.time_unit or schema.time_unit
    )
    episode = None if schema.episode is None else str(schema.episode)
    time = options.time or list(map(str, schema.time_columns)) or None
    spelling = Options.of_command(options)
    missing = [*schema.missing, *(options.missing or ())]
    files = LogFiles(options.logs, episode, time, options.attributes, spelling, missing)
    check_outputs([options.model, *files.paths], options.out)
    _require_columns(rule_set, files)
    names = {files.match(str(name)): name for name in rule_set.channels_used}
    used = {found: rule_set.alphabets[name] for found, name in names.items() if name in rule_set.alphabets}
    labels = {
        name: alphabet.labels
        for name, alphabet in used.items()
        if name != files.episode and not alphabet.numeric and (alphabet.has_text or files.is_from_words(name))
    }
    # With no rules, any other column serves to count the rows.
    channels = list(names) or [name for name in files.names if name not in files.key_columns][:1]
    text = [*(options.text or ()), *(() if names else channels)]
    history = history_from(files, Request(schema, None if all_columns else channels, {}, text, labels=labels))
    warn_of_unseen_values(history, used)
    source = source_of(history)
    _warn_of_empty_columns(rule_set, source)
    return rule_set, source


def warn_of_unseen_values(history: History, alphabets: Mapping[str, Alphabet]) -> None:
    for name, alphabet in alphabets.items():
        if alphabet.numeric:
            continue
        counts = source_of(history).columns[name].symbol_counts()
        alphabet.require_same_type(name, list(counts))
        unseen = {label: count for label, count in counts.items() if alphabet.position(label) == UNSEEN}
        known = {str(label).casefold() for label in alphabet.labels}
        if 2 * sum(unseen.values()) > sum(counts.values()):
            example = max(unseen, key=unseen.__getitem__)
            warnings.warn(f"Most values of column {name!r}, such as {example!r}, are new to the model.", stacklevel=1)
        elif respelt := [label for label in unseen if str(label).casefold() in known]:
            warnings.warn(
                f"Column {name!r} holds {respelt[0]!r}, which the model knows only in another spelling. "
                "It counts as a new value.",
                stacklevel=1,
            )


def _warn_of_empty_columns(rule_set: RuleSet[Any], source: Source) -> None:
    """A faulty export would otherwise pass for a quiet time."""
    for name in rule_set.channels_used:
        if name != rule_set.schema.episode:
            column = source.columns[find_channel(source, name)]
            if column.kind == "symbol" and not column.symbol_counts():
                warnings.warn(f"Column {name!r} has no values, though the rules use it. Check the log.", stacklevel=1)


def _require_columns(rule_set: RuleSet[Any], files: LogFiles) -> None:
    used = [name for name in rule_set.channels_used if name in rule_set.schema.attributes]
    if absent := [name for name in used if not has_column(name, files.attribute_names)]:
        raise ValueError(
            f"The model's rules use the attributes {listed(absent)}. Give a table that has them with --attributes."
        )
    if absent := [name for name in rule_set.channels_used if not has_column(name, files.names)]:
        raise ValueError(
            f"There is no column {absent[0]!r}, which the model's rules use. The columns are {listed(files.names)}."
        )
