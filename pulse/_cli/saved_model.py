"""A model from `pulse discover --save`, and a log that is read as that model's was."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pulse._cli import report
from pulse._crf.model import CRF
from pulse._data.files import LogFiles
from pulse._data.history import history_from, source_of
from pulse._data.source import Source
from pulse._data.times import check_time_unit
from pulse._loading import load
from pulse._model.estimator import rule_set_of
from pulse._regression.model import Regressor
from pulse._rules.rule_set import RuleSet
from swar._io.atomic import check_outputs
from swar._io.names import has_column, listed


def read_model_and_log(
    model: Path,
    logs: Sequence[Path],
    *,
    out: Path | None,
    attributes: Path | None,
    time_unit: str | None,
    time_format: str | None,
    text: Sequence[str] | None,
    missing: Sequence[str] | None,
    all_columns: bool = False,
    **spelling: Any,
) -> tuple[RuleSet[Any], Source]:
    """The arguments are the options of those names. An `out` that cannot be written is refused before the reading."""
    loaded = load(model)
    if not isinstance(loaded, CRF | Regressor):
        raise ValueError(f"{model} holds a pulse.{type(loaded).__name__}, not a model from pulse discover.")
    rule_set: RuleSet[Any] = rule_set_of(loaded)
    schema = rule_set.schema
    schema = replace(schema, time_format=time_format or schema.time_format, time_unit=time_unit or schema.time_unit)
    check_time_unit(time_unit)
    episode, time = (None if name is None else str(name) for name in (schema.episode, schema.time))
    files = LogFiles(logs, episode, time, attributes, missing=[*schema.missing, *(missing or ())], **spelling)
    check_outputs([model, *files.paths], out)
    _require_attributes(rule_set, files)
    names = {files.match(str(name)): name for name in rule_set.channels_used}
    used = {found: rule_set.alphabets[name] for found, name in names.items() if name in rule_set.alphabets}
    # With no rules, any other column serves to count the rows.
    channels = list(names) or [name for name in files.names if name not in (files.episode, files.time)][:1]
    text = [*(text or ()), *(name for name in channels if not names or (name in used and used[name].has_text))]
    history = history_from(files, schema, None if all_columns else channels, {}, text)
    report.warn_of_unseen_values(history, used)
    return rule_set, source_of(history)


def _require_attributes(rule_set: RuleSet[Any], files: LogFiles) -> None:
    used = [name for name in rule_set.channels_used if name in rule_set.schema.attributes]
    if absent := [name for name in used if not has_column(name, files.attribute_names)]:
        raise ValueError(
            f"The model's rules use the attributes {listed(absent)}. Give a table that has them with --attributes."
        )
