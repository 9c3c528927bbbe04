"""The scikit-learn estimator that the CRF and the Regressor share. It adds a fitted rule set to their arguments."""

from collections.abc import Callable, Hashable
from dataclasses import asdict, replace
from numbers import Real
from typing import Any, ClassVar, Generic, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse

from pulse._data.history import History, source_as_learned
from pulse._data.scalars import WindowFunction
from pulse._data.source import Source
from pulse._data.timescale import EPISODE
from pulse._discovery import Round
from pulse._execution import is_open, workers_for
from pulse._execution.workers import Workers
from pulse._expansion import Gradual
from pulse._features import Rule
from pulse._forecasts.last_step import warn_if_unfinished
from pulse._forecasts.ranking import reasons_in_words
from pulse._forecasts.snapshot import snapshot
from pulse._forecasts.stream import Stream, stream_after
from pulse._limits import MAX_PREDICTIONS
from pulse._model.checkpoint import Checkpoint
from pulse._model.fitting import Fitted, fit_rules
from pulse._model.inputs import Log, as_source, has_target, require_a_row_per_step, with_target
from pulse._model.parameters import Parameters, arguments_to_json, parameter_names, raise_not_fitted
from pulse._model.preparing import Task, names_an_attribute, spelt_out
from pulse._rules.rule_set import AnyTarget, RuleSet
from pulse._rules.storage import Functions, from_archive, to_archive
from pulse._rules.table import rules_table
from pulse._rules.wording import rule_in_words
from pulse._search.certificate import Certificate
from pulse._search.problem import Problem
from pulse._targets.classes import ClassTarget
from pulse._targets.number import NumericTarget
from pulse._targets.target import Target
from swar._io.archive import Archive, save_archive
from swar._io.atomic import PathLike
from swar._io.damage import COUNT, require_fields
from swar._io.labels import label_from_json, label_to_json
from swar._io.printable import print_progress


class RuleModel(Parameters, Generic[AnyTarget]):
    """A subclass sets these four, and adds the methods that predict."""

    _TARGET: ClassVar[type[Target]]
    _problem: Callable[[Task], Problem]  # makes the loss
    _KIND: ClassVar[str]  # of its saved files
    _AVERAGE: ClassVar[str]  # what `rules()` calls the outcome's average

    _fitted_rules: RuleSet[AnyTarget] | None = None

    def fit(self, history: Log, y: Any = None, *, checkpoint: PathLike | None = None) -> Self:
        """Discover the rules and fit their weights.

        Parameters
        ----------
        history
            A `History`, or a plain frame, which the model's `episode`, `time` and `step` then describe.
        y
            The target's values, for a frame that has no such column. No rule then uses the target's past.
            If the frame has the column, `y` must agree with it.
        checkpoint
            A file to which the rounds of the search are written. After an interruption, the same call goes on from
            there, and the weights can then differ in their last digits. A finished fit removes the file. One from
            other settings or another log is refused, and so is `l1="cv"`.

        Returns
        -------
        self
            The fitted model.

        Warns
        -----
        UserWarning
            If the model is no better than the base rate on held-out rows, if a column or the target's own past gives
            the outcome away, if a column is left out, if a few times lie far from all others, or if the search stops
            at `max_features`. Each warning says what to do.
        """
        log, from_y = with_target(history, y, self.target, self._schema())
        task = replace(self._task(log), from_y=from_y)
        saved = None
        if checkpoint is not None:
            saved = Checkpoint(checkpoint, task, arguments_to_json(self._arguments()), self._TARGET)
        self._adopt(fit_rules(task, saved))
        if saved:
            saved.remove()
        return self

    @property
    def features_(self) -> list[Rule]:
        """The fitted rules, as a list of `Rule`, the strongest first."""
        return list(self._rule_set.rules)

    @property
    def channels_(self) -> dict[Hashable, tuple[Any, ...]]:
        """The symbols or bins that the fit learned, as a tuple for each channel's name."""
        rule_set = self._rule_set
        return {name: each.labels for name, each in rule_set.alphabets.items() if name != rule_set.schema.episode}

    def transform(self, history: Log) -> sparse.csr_matrix:
        """Turn a log into features, one for each rule.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit.

        Returns
        -------
        scipy.sparse.csr_matrix
            A row per row of the history, and a column per rule of `features_`. It is 1 where the rule's conditions
            hold, times the rule's scalars if it has any. Without rules it has no columns, which most later steps of
            a pipeline refuse.
        """
        return self._rule_set.activations(*self._open(history))

    def fit_transform(self, history: Log, y: Any = None) -> sparse.csr_matrix:
        """Fit the model and transform the same log, as a pipeline does.

        Parameters
        ----------
        history
            As for `fit`.
        y
            The target's values, for a frame that has no such column. Otherwise it is left to the pipeline's later
            steps. With `step`, a frame that comes with a `y` needs exactly one row per step.

        Returns
        -------
        scipy.sparse.csr_matrix
            As from `transform`.
        """
        if y is not None:
            require_a_row_per_step(history, self._schema())
        own_y = None if has_target(history, self.target) else y  # else it is for the pipeline's later steps
        return self.fit(history, own_y).transform(history)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features
            Has no effect. scikit-learn passes it.

        Returns
        -------
        numpy.ndarray
            Each rule in words.
        """
        return np.array([rule_in_words(rule, self._rule_set.schema.step) for rule in self.features_], object)

    def rules(self) -> pd.DataFrame:
        """List the rules in words, with their weights and their evidence.

        Returns
        -------
        pandas.DataFrame
            A row per rule, the strongest first. Evidence that a rule lacks is missing. `Rule` says more of each column.

            - `rule`: its conditions and its outcome, in words.
            - `weight`: what it adds to the log-odds of its outcome, or to the number, with the other rules in place.
            - `support`: the number of training rows on which its conditions hold.
            - `rate_with`, `rate_without`: the outcome's share of those rows, and of the others. A `Regressor` has the
              target's `mean_with` and `mean_without` instead.
            - `weight_low`, `weight_high`: a 95% interval for the weight.
            - `episodes`: the number of episodes in which its conditions hold.
            - `held_out_support`, `held_out_with`, `held_out_without`: the support and the two rates or means on the
              held-out fifth of the log.
            - `held_out_is_blind`: whether the search had found this very rule before it saw that fifth.
            - `corrects`: the row of the rule whose effect this one only takes back in part.
            - `alternatives`: other conditions that the data cannot tell from its own, as a tuple of strings.
            - `is_weak`: whether it is one of a forecast's weak rules, which are not significant.
        """
        return rules_table(self._rule_set, self._AVERAGE)

    def forecast(self, history: Log, at: Any = None, *, reasons: bool = False) -> pd.DataFrame:
        """Forecast each episode, as of one moment.

        It answers "which machines are at risk now, and why?". A model with `within` forecasts that span. Any other
        forecasts the next step, unless its rules need a `given` channel.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit.
        at
            The moment, as a timestamp, a number, or text that shows the order of its day and month. Nothing after it
            can change the result. By default, all events count.

            On a clock of dates, every episode is forecast from the step of `at`, or else of the log's last row. On a
            clock of numbers or durations, it is the step of `at`, or else each episode's own last step. Without a
            clock, it is each episode's last event up to `at`.
        reasons
            Whether to add a last column, "reasons", with a tuple of up to three strings for each episode. They are
            the conditions of the rules that do most to raise its forecast above those of the other episodes, the
            strongest first, as `pulse forecast` prints them. Of two classes, they are reasons for the one that the
            rules speak of; of more, for the episode's likeliest.

        Returns
        -------
        pandas.DataFrame
            A row per episode that has begun, indexed by its name. A `CRF` gives a column of probabilities for each
            class, and a `Regressor` one column, named for its target.

        Warns
        -----
        UserWarning
            If the last step has begun, and most of its events are yet to come. Rules are learned on whole steps, and
            take the rest of this one to be quiet. Forecast at a step's end, such as "2015-12-14 23:59:59".

        Notes
        -----
        On a daily clock, midnight ends the day before, with two exceptions. An episode with an event at that very
        instant has begun the new day. And if every time in the log is a midnight, it names its day, which is then
        seen whole.

        Examples
        --------
        Pumps 0 and 2 leaked on the last day, and a leak often brings a failure two days later:

        >>> import numpy as np
        >>> import pandas as pd
        >>> import pulse
        >>> rng = np.random.default_rng(0)
        >>> log = pd.DataFrame({"pump": np.repeat(range(5), 400), "day": np.tile(range(400), 5)})
        >>> log["leak"] = rng.random(2_000) < 0.05
        >>> log["failure"] = rng.random(2_000) < np.where(np.roll(log["leak"], 2), 0.8, 0.05)
        >>> log.loc[log["day"] >= 395, "leak"] = (log["day"] == 399) & log["pump"].isin([0, 2])
        >>> model = pulse.CRF("failure", horizon=5, within=2, episode="pump", time="day").fit(log)
        >>> risks = model.forecast(log, reasons=True)
        >>> risks.index[risks[True] > 0.3].tolist()
        [0, 2]
        >>> risks["reasons"][0]
        ('leak = True (1 to 2 steps earlier)',)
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
        """Split each row's prediction into what each rule adds to it.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit.

        Returns
        -------
        pandas.DataFrame
            A row per row of the history, and a column per rule, headed by its words. A cell is what the rule adds to
            the logit of its outcome, or to the number: 0 where it does not hold. It may have 2²⁸ cells at most.
        """
        weights = np.array([rule.weight for rule in self.features_])
        shares = sparse.csr_matrix(self.transform(history).multiply(weights))
        n_rows, n_rules = shares.shape
        if n_rows * n_rules > MAX_PREDICTIONS:
            raise ValueError(
                f"{n_rows:,} rows by {n_rules:,} rules pass the limit of {MAX_PREDICTIONS:,} numbers. "
                "Explain a few episodes at a time, or use transform, whose result is sparse."
            )
        return pd.DataFrame(shares.toarray(), columns=self.get_feature_names_out())

    def importances(self) -> pd.Series:
        """Rank the channels by their share of the rules' strength.

        Returns
        -------
        pandas.Series
            Each channel's share, the greatest first. A rule's strength is split equally among its channels. The
            episode's column stands for the episode's start and age.
        """
        return self._rule_set.importances()

    def stream(self, history: Log | None = None) -> Stream:
        """Make a `Stream`, which forecasts from one event at a time.

        Parameters
        ----------
        history
            The log so far, whose events the stream has then seen. By default, it starts empty.

        Returns
        -------
        Stream
            A new one, which a later fit of this model does not change.
        """
        return Stream(self._rule_set) if history is None else stream_after(self._rule_set, self._open(history)[0])

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, for `pulse.load`.

        No code is saved: neither an expansion of your own nor a `WindowFunction`. Nor are `n_threads`, `client` and
        `verbose`.

        Parameters
        ----------
        path
            The file to write. One that exists is replaced.
        """
        rule_set = self._rule_set
        certificate = self.certificate_ and asdict(self.certificate_)
        results = {"l1_": label_to_json(self.l1_), "rounds": self.rounds_, "certificate": certificate}
        save_archive(path, to_archive(self._KIND, rule_set, arguments_to_json(self._fitted_arguments) | results))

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
        if isinstance(log, History):
            read_again = source_as_learned(log, self._rule_set.alphabets)
            if read_again is not source:
                return read_again, self._workers(read_again, client)
        return source, workers

    def _workers(self, source: Source, client: Any) -> Workers:
        workers = workers_for(source, self.n_threads, client, print_progress if self.verbose else None)
        source.scan(workers)
        return workers


# The library's ways into a model. They are no methods, since those would be public.


def rule_set_of(model: RuleModel[AnyTarget]) -> RuleSet[AnyTarget]:
    return model._rule_set  # noqa: SLF001


def task_of(model: RuleModel[Any], log: Log) -> Task:
    return model._task(log)  # noqa: SLF001


def restore_model(cls: type[RuleModel[Any]], archive: Archive, functions: Functions) -> RuleModel[Any]:
    saved = archive.content["settings"]
    require_fields(saved, rounds=[(COUNT, COUNT, Real)], l1_=lambda l1: isinstance(l1, str | Real))
    rule_set = from_archive(archive, cls._TARGET, functions)
    settings: dict[str, Any] = {name: label_from_json(saved[name]) for name in parameter_names() if name in saved}
    settings["scalars"] = [
        *settings.get("scalars", ()),
        *(WindowFunction(each.function, each.channels, str(each.name)) for each in rule_set.scalars if each.function),
    ]
    model = cls(**settings, expansion=Gradual(saved["stride"]) if saved["stride"] else None)
    certificate = Certificate(**saved["certificate"]) if saved.get("certificate") else None
    model._adopt(Fitted(rule_set, [Round(*each) for each in saved["rounds"]], saved["l1_"], certificate))
    return model
