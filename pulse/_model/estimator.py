"""The scikit-learn estimator that the CRF and the Regressor share. It holds settings, and a fitted rule set."""

import inspect
from collections.abc import Callable, Hashable
from dataclasses import asdict, fields, replace
from numbers import Real
from typing import Any, ClassVar, Generic, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse

from pulse._data.history import History, source_as_learned
from pulse._data.scalars import WindowFunction
from pulse._data.schema import Schema
from pulse._data.source import Source
from pulse._data.timeline import StepLike, parse_step
from pulse._data.timescale import EPISODE, Horizon, as_duration
from pulse._discovery import Round
from pulse._execution import is_open, workers_for
from pulse._execution.workers import Workers
from pulse._expansion import AllLags, Expansion, Gradual, check_expansion
from pulse._features import Rule
from pulse._forecasts.last_step import warn_if_unfinished
from pulse._forecasts.ranking import reasons_in_words
from pulse._forecasts.snapshot import snapshot
from pulse._forecasts.stream import Stream, stream_after
from pulse._limits import MAX_FEATURES, check_predictions
from pulse._model.checkpoint import Checkpoint
from pulse._model.fitting import Fitted, fit_rules
from pulse._model.inputs import Log, as_source, has_target, require_a_row_per_step, with_target
from pulse._model.parameters import Parameters, raise_not_fitted
from pulse._model.preparing import Task, names_an_attribute, spelt_out
from pulse._rules.rule_set import AnyTarget, RuleSet
from pulse._rules.storage import Functions, from_archive, to_archive
from pulse._rules.table import rules_table
from pulse._rules.wording import rule_in_words
from pulse._search.certificate import Certificate
from pulse._search.problem import Problem
from pulse._search.settings import L1, Conditions, Names, Scalars, Settings
from pulse._targets.classes import ClassTarget
from pulse._targets.number import NumericTarget
from pulse._targets.target import Target
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import COUNT, require_fields
from swar._io.labels import label_from_json, label_to_json
from swar._io.names import as_names
from swar._io.printable import print_progress

_NOT_SAVED = ("expansion", "n_threads", "client", "verbose")  # code, or a matter of this machine


class RuleModel(Parameters, Generic[AnyTarget]):
    _TARGET: ClassVar[type[Target]]
    _problem: Callable[[Task], Problem]
    _KIND: ClassVar[str]  # of its saved files
    _AVERAGE: ClassVar[str]  # what `rules()` calls the outcome's average

    def __init__(
        self,
        target: Names,
        horizon: Horizon,
        *,
        within: Horizon | None = None,
        lead: Horizon | None = None,
        given: Names = (),
        exclude: Names = (),
        l1: L1 = "significant",
        expansion: Expansion | None = None,
        lookahead: int = 1,
        conditions: Conditions | None = None,
        windows: bool = False,
        thresholds: bool = False,
        scalars: Scalars = (),
        max_order: int | None = None,
        certify: float | None = None,
        bins: int = 5,
        max_features: int = MAX_FEATURES,
        episode: Hashable | None = None,
        time: Hashable | None = None,
        step: StepLike | None = None,
        n_threads: int | None = None,
        client: Any = None,
        verbose: bool = False,
    ) -> None:
        self.target = target
        self.horizon = horizon
        self.within = within
        self.lead = lead
        self.given = given
        self.exclude = exclude
        self.l1 = l1
        self.expansion = AllLags() if expansion is None else expansion
        self.lookahead = lookahead
        self.conditions = conditions
        self.windows = windows
        self.thresholds = thresholds
        self.scalars = scalars
        self.max_order = max_order
        self.certify = certify
        self.bins = bins
        self.max_features = max_features
        self.episode = episode
        self.time = time
        self.step = step
        self.n_threads = n_threads
        self.client = client
        self.verbose = verbose
        self._fitted_rules: RuleSet[AnyTarget] | None = None
        # Bad settings are refused now, not after the data is read.
        self._settings()
        self._expansion()
        self._schema()

    def fit(self, history: Log, y: Any = None, *, checkpoint: PathLike | None = None) -> Self:
        """Discover the features and their weights. Sets `rounds_`, `certificate_`, and `l1_`, the setting in effect.

        Args:
            history: A `History`, or a frame, which `episode`, `time` and `step` then describe.
            y: The target's values, for a frame that has no such column. Its past then stays out of the rules.
            checkpoint: A file that each round is written to, and from which an interrupted fit goes on.
                A finished fit removes it.
        """
        log, from_y = with_target(history, y, self.target, self._schema())
        task = replace(self._task(log), excluded=from_y)
        saved = None if checkpoint is None else Checkpoint(checkpoint, task, _to_json(self._arguments()), self._TARGET)
        self._adopt(fit_rules(task, saved))
        if saved:
            saved.remove()
        return self

    @property
    def features_(self) -> list[Rule]:
        """Strongest first, without intercepts."""
        return list(self._rule_set.rules)

    @property
    def channels_(self) -> dict[Hashable, tuple[Any, ...]]:
        """The symbols or bins that were learned for each channel."""
        rule_set = self._rule_set
        return {name: each.labels for name, each in rule_set.alphabets.items() if name != rule_set.schema.episode}

    def transform(self, history: Log) -> sparse.csr_matrix:
        """A row per history row and a column per feature: where its conditions hold, 1 times any scalars."""
        return self._rule_set.activations(*self._open(history))

    def fit_transform(self, history: Log, y: Any = None) -> sparse.csr_matrix:
        """`fit`, then `transform`, as a pipeline calls them."""
        if y is not None:
            require_a_row_per_step(history, self._schema())
        own_y = None if has_target(history, self.target) else y  # else it is for the pipeline's later steps
        return self.fit(history, own_y).transform(history)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The rule behind each column of `transform`, in words."""
        return np.array([rule_in_words(rule, self._rule_set.schema.step) for rule in self.features_], object)

    def rules(self) -> pd.DataFrame:
        """The features in words, strongest first, with their weights, the outcome's averages and their evidence."""
        return rules_table(self._rule_set, self._AVERAGE)

    def forecast(self, history: Log, at: Any = None, *, reasons: bool = False) -> pd.DataFrame:
        """A row per episode that has begun, indexed by it, with each class's probability, or with the number.

        Only events up to the time `at` count; by default, all. A model without `within` forecasts the next step.
        With `reasons`, a last column "reasons" holds up to three for each episode, as `pulse forecast` prints them.
        """
        source, workers = self._open(history)
        seen = snapshot(self._rule_set, source, workers, at)
        warn_if_unfinished(self._rule_set.untied(source), seen.episodes.moment, workers)
        target = self._rule_set.target
        columns = [target.name] if isinstance(target, NumericTarget) else cast(ClassTarget, target).labels
        table = pd.DataFrame(seen.predictions, seen.episodes.names, pd.Index(columns, tupleize_cols=False))
        if reasons:
            words = pd.Series(reasons_in_words(self._rule_set, seen), table.index, object)
            table.insert(len(columns), "reasons", words, allow_duplicates=True)  # a class may have that name too
        return table

    def explain(self, history: Log) -> pd.DataFrame:
        """A row per history row and a column per rule: what it adds to the logit of its outcome, or to the number."""
        weights = np.array([rule.weight for rule in self.features_])
        shares = sparse.csr_matrix(self.transform(history).multiply(weights))
        check_predictions(*shares.shape)
        return pd.DataFrame(shares.toarray(), columns=self.get_feature_names_out())

    def importances(self) -> pd.Series:
        """Each channel's share of the rules' strength, the greatest first. The episode's stands for its age."""
        return self._rule_set.importances()

    def stream(self, history: Log | None = None) -> Stream:
        """Forecasts from one event at a time. With a `history`, the stream has seen its events already."""
        return Stream(self._rule_set) if history is None else stream_after(self._rule_set, self._open(history)[0])

    def save(self, path: PathLike) -> None:
        """Write the model, for `pulse.load`. An expansion or a function of your own is code, and is not saved."""
        rule_set = self._rule_set
        certificate = self.certificate_ and asdict(self.certificate_)
        results = {"l1_": label_to_json(self.l1_), "rounds": self.rounds_, "certificate": certificate}
        save_archive(path, to_archive(self._KIND, rule_set, _to_json(self._fitted_arguments) | results))

    def __repr__(self) -> str:
        arguments = {"target": self.target, "horizon": self.horizon, "l1": self.l1}
        defaults = RuleModel[Any]("y", 1)._arguments()  # noqa: SLF001
        arguments |= {name: value for name, value in self._arguments().items() if repr(value) != repr(defaults[name])}
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_rules is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags  # slow to import

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(allow_nan=True, categorical=True, string=True),
        )

    @property
    def _rule_set(self) -> RuleSet[AnyTarget]:
        if self._fitted_rules is None:
            raise_not_fitted(self)
        return self._fitted_rules

    def _adopt(self, fitted: Fitted) -> None:
        self._fitted_rules = fitted.rule_set
        self._fitted_arguments = self._arguments() | {"client": None}  # `set_params` counts only from the next fit
        self.rounds_ = fitted.rounds
        self.l1_ = fitted.l1
        self.certificate_ = fitted.certificate

    def _settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def _expansion(self) -> Expansion:
        expansion = AllLags() if self.expansion is None else self.expansion
        check_expansion(expansion, self.horizon)
        return expansion

    def _schema(self) -> Schema:
        return Schema(self.episode, self.time, None if self.step is None else parse_step(self.step))

    def _arguments(self) -> dict[str, Any]:
        """Unlike `get_params`, whatever a subclass takes."""
        return {name: getattr(self, name) for name in _parameter_names()}

    def _task(self, log: Log) -> Task:
        source = as_source(log, self._schema())
        if isinstance(log, History):
            self._schema().require_met_by(source.schema)
        workers = self._workers(source, self.client)
        target, settings = spelt_out(self.target, self._settings(), source)
        if self.within is None and names_an_attribute(target, source):
            settings = replace(settings, within=EPISODE)
        return Task(source, target, settings, workers, self._problem, self._expansion())

    def _open(self, log: Log, y: Any = None) -> tuple[Source, Workers]:
        """For a fitted model. A frame is laid out as the log of the fit was."""
        schema = self._rule_set.schema
        source = as_source(with_target(log, y, self.target, schema)[0], schema)
        # The model outlives its cluster, which could only help with a log on disk.
        client = self.client if is_open(self.client) and not source.in_memory else None
        workers = self._workers(source, client)
        if isinstance(log, History) and (learned := source_as_learned(log, self._rule_set.alphabets)) is not source:
            return learned, self._workers(learned, client)
        return source, workers

    def _workers(self, source: Source, client: Any) -> Workers:
        workers = workers_for(source, self.n_threads, client, print_progress if self.verbose else None)
        source.scan(workers)
        return workers


def _to_json(arguments: dict[str, Any]) -> dict[str, Any]:
    settings = {name: value for name, value in arguments.items() if name not in _NOT_SAVED}
    if not isinstance(settings["target"], str):
        settings["target"] = as_names(settings["target"])
    if isinstance(settings["time"], list):
        settings["time"] = tuple(settings["time"])
    if not isinstance(settings["step"], str | None):
        settings["step"] = parse_step(settings["step"])
    for name in ("horizon", "within", "lead"):
        if settings[name] and not isinstance(settings[name], str):
            settings[name] = as_duration(settings[name]) or settings[name]
    if excluded := as_names(settings.pop("exclude")):  # else a checkpoint of format 1 would seem to be of another fit
        settings["exclude"] = excluded
    settings["given"] = as_names(settings["given"])
    settings["scalars"] = tuple(each for each in as_names(settings["scalars"]) if not isinstance(each, WindowFunction))
    expansion = arguments["expansion"]
    settings["stride"] = expansion.stride if isinstance(expansion, Gradual) else None
    return {name: label_to_json(value) for name, value in settings.items()}


def _parameter_names() -> list[str]:
    return list(inspect.signature(RuleModel).parameters)


# The library's ways into a model. They are no methods, since those would be public.


def rule_set_of(model: RuleModel[AnyTarget]) -> RuleSet[AnyTarget]:
    return model._rule_set  # noqa: SLF001


def task_of(model: RuleModel[Any], log: Log) -> Task:
    return model._task(log)  # noqa: SLF001


def restore_model(cls: type[RuleModel[Any]], archive: Archive, functions: Functions) -> RuleModel[Any]:
    saved = archive.content["settings"]
    require_fields(saved, rounds=[(COUNT, COUNT, Real)], l1_=lambda l1: isinstance(l1, str | Real))
    rule_set = from_archive(archive, cls._TARGET, functions)
    settings: dict[str, Any] = {name: label_from_json(saved[name]) for name in _parameter_names() if name in saved}
    settings["scalars"] = [
        *settings.get("scalars", ()),
        *(WindowFunction(each.function, each.channels, str(each.name)) for each in rule_set.scalars if each.function),
    ]
    model = cls(**settings, expansion=Gradual(saved["stride"]) if saved["stride"] else None)
    certificate = Certificate(**saved["certificate"]) if saved.get("certificate") else None
    model._adopt(Fitted(rule_set, [Round(*each) for each in saved["rounds"]], saved["l1_"], certificate))
    return model
