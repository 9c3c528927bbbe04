"""The model for a target of classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pulse._crf.problem import CRFProblem
from pulse._model.estimator import RuleModel
from pulse._model.holdout import mean_loss
from pulse._model.inputs import Log
from pulse._rules.likeliest import classes_and_probabilities, likeliest_link
from pulse._targets.classes import ClassTarget


class CRF(RuleModel[ClassTarget]):
    """Find the few combinations of past events that predict a class or an event.

    Each rule is a conjunction of past events, each at its own delay, that makes an outcome more or less likely. The
    model is a conditional random field: a class's logit is its intercept plus the weights of the rules that hold.
    It predicts the next step or, with `within`, forecasts a span. A rule is predictive, and no proof of cause.

    It is a scikit-learn estimator. Every method takes a `History` or a plain frame.

    Parameters
    ----------
    target
        What to predict: a channel; a list of up to 6, predicted jointly; or "channel=value", for whether that event
        occurs. An attribute is the outcome of its episode, which each row then forecasts.
    horizon
        How far back rules may look: up to 4,096 steps, or a duration of up to 100 years, such as "90s" or "60D".
        On a clock, a duration is measured back from the predicted step. Without one, it is measured back from the
        event before the predicted one.
    within
        Forecast whether the target occurs in the span after each row: a duration, a number of steps, or "episode" for
        the rest of it. The classes are then False and True. A list as the target means any of its items. A bare channel
        means any of its values or, if it holds only 0 and 1, the 1. Rows whose span was not observed to its end do not
        count, but "episode" takes every episode to be complete. A forecast takes no `given` and no `scalars`.
    lead
        A span to skip before that of `within`, since a warning that comes too late is of no use. On a clock, both must
        be whole numbers of steps.
    given
        Channels that are known in the predicted step itself, at lag 0, such as an action.
    exclude
        Channels that no rule may use. The target's name shuts out its own past, and the episode's column its age.
    l1
        How rules are chosen.

        - "significant" is for reading. It keeps a rule only if it is beyond chance, given how many conjunctions there
          are and that rows depend on each other. A forecast may add rules that are marked as weak.
        - "cv" is for predicting. It takes the best held-out likelihood, may keep thousands of small rules, and takes
          several times longer.
        - A number is the paper's penalty: the fit minimises the mean negative log-likelihood plus `l1` times the sum of
          the absolute weights. With rich conditions, a more complex rule pays more.
    expansion
        Which conjunctions the search tries next: `AllLags()` by default, `Gradual()` as in the paper, or an `Expansion`
        of your own.
    lookahead
        1 or 2. With 2, the search also tries every two conditions at once, and so finds causes that only matter
        together. Its time grows with the square of symbols times lags.
    conditions
        "exact" tries one value at one lag, and what `windows` and `thresholds` add. "rich" also tries windows,
        thresholds, sets of symbols, counts, absences, "ever", first and last values, and the episode's age. The default
        is "rich" for a forecast or a horizon that is a duration, and otherwise "exact".
    windows
        Whether to try ranges of lags, such as "at least once, from 5 to 12 steps ago".
    thresholds
        Whether to try "at least 80" and "below 80" on numeric channels, with cuts chosen from the data. Integers get
        none unless the history's `kinds` calls them numeric.
    scalars
        Channels, or instances of `WindowFunction`, whose numbers may multiply a rule. They need a horizon of up to
        4,096 steps, no attributes, and a clock only in memory. Beside them, "rich" adds only windows, thresholds and
        sets.
    max_order
        The most conditions in a rule, up to 64. By default there is no limit, or 4 for a forecast.
    certify
        Seconds in which to prove that no conjunction of up to `max_order` conditions is missing. Any that is found is
        added. It needs a number for `l1`, and exact conditions without windows, thresholds or scalars.
    bins
        The number of quantile bins of a numeric channel, from 2 to 256.
    max_features
        The search stops, with a warning, at this many rules. The default is also the most. A forecast keeps up to 40
        rules, or 10 for each of many classes, unless this is 400 or less.
    episode, time, step
        As for `History`. They say how to read a plain frame.
    n_threads
        By default, one per core. Every number gives the same model.
    client
        A `distributed.Client`, whose workers then hold the log and compute on it. Copies and clones of the model share
        it, and pickles leave it out.
    verbose
        Whether to print each round of the search to standard error.

    Attributes
    ----------
    rounds_ : list of named tuples
        For each round of the search, `n_candidates` that it tried, `n_features` that it kept, and the `objective` that
        it reached. The rules' review for significance comes later, and may drop some.
    l1_ : float or str
        The `l1` in effect. With "cv", it is what won.
    certificate_ : Certificate or None
        What `certify` has proven.

    Notes
    -----
    With two classes, rules speak of the second, or of the rarer if the labels are text.

    A fit takes up to 8,192 classes and 65,536 symbols in a channel. The symbols of all channels times the lags may
    come to 4,000,000, or to 20,000 with `lookahead=2`.

    In cross-validation, split by episode, so that each row keeps its past. Where the target has gaps, or results have
    a row for each step of a clock, use the model's own `score`.

    Examples
    --------
    A failure follows a jam three steps later:

    >>> import numpy as np
    >>> import pulse
    >>> rng = np.random.default_rng(0)
    >>> event = rng.choice(["jam", "restart", "idle"], 2_000)
    >>> failure = rng.random(2_000) < np.where(np.roll(event == "jam", 3), 0.9, 0.05)
    >>> history = pulse.History({"event": event, "failure": failure})
    >>> model = pulse.CRF("failure", horizon=5).fit(history)
    >>> print(*model.rules()["rule"])
    event = jam (3 steps earlier) → failure = True more likely
    >>> model.predict_proba(history).shape
    (2000, 2)
    """

    _KIND = "pulse.CRF"
    _TARGET = ClassTarget
    _AVERAGE = "rate"
    _problem = staticmethod(CRFProblem.prepare)

    @property
    def classes_(self) -> np.ndarray:
        """The target's values in training, sorted; for several channels, the tuples that occurred."""
        return np.asarray(pd.Series(self._rule_set.target.labels))

    @property
    def intercepts_(self) -> np.ndarray:
        """Each class's logit where no rule holds, in the order of `classes_`."""
        return self._rule_set.intercepts.copy()

    def predict_proba(self, history: Log) -> np.ndarray:
        """Give each row's probability of each class.

        A row is predicted from earlier steps and its `given` channels. A forecast has also seen the row's own step.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit. Beside its episode and time, it needs only
            the channels that rules use.

        Returns
        -------
        numpy.ndarray
            A row per row of the history, in the order of `history.index`, and a column per class of `classes_`.
            For thousands of classes, use `predict_top`.
        """
        return self._rule_set.predict(*self._open(history))

    def predict(self, history: Log) -> np.ndarray:
        """Give each row's likeliest class.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit.

        Returns
        -------
        numpy.ndarray
            A class per row of the history.
        """
        return self.classes_[self._rule_set.predict(*self._open(history), _likeliest)]

    def predict_top(self, history: Log, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's likeliest few classes, in far less memory than `predict_proba` takes for thousands.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit.
        k
            The number of classes for each row. If there are fewer, all are given.

        Returns
        -------
        classes : numpy.ndarray
            A row per row of the history, with the likeliest class first.
        probabilities : numpy.ndarray
            Those of these classes, in the same shape.
        """
        link = likeliest_link(k)
        linked = self._rule_set.predict(*self._open(history), link)
        return classes_and_probabilities(linked, self._rule_set.target.labels)

    def score(self, history: Log, y: Any = None) -> float:
        """Measure the accuracy of `predict`.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit.
        y
            The target's values, for a frame that has no such column.

        Returns
        -------
        float
            The share that it gets right, of the rows whose outcome is known.
        """
        source, workers = self._open(history, y)
        has_target, classes, _ = self._rule_set.known_outcomes(source, workers)
        return float(np.mean(self._rule_set.predict(source, workers, _likeliest)[has_target] == classes))

    def log_loss(self, history: Log) -> float:
        """Measure the mean negative log-likelihood.

        Parameters
        ----------
        history
            A `History`, or a frame that is laid out like the log of the fit.

        Returns
        -------
        float
            The mean in nats, over the rows whose outcome is known.

        Warns
        -----
        UserWarning
            If the target has a value that the fit never saw. It counts as probability 1 / (training rows + 1).
        """
        return mean_loss(self._rule_set, *self._open(history))[0]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags  # slow to import

        return replace(super().__sklearn_tags__(), estimator_type="classifier", classifier_tags=ClassifierTags())


def _likeliest(scores: np.ndarray) -> np.ndarray:
    return scores.argmax(axis=1)
