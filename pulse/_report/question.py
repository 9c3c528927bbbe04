"""What a model forecasts, and from which moment, in words."""

from dataclasses import dataclass
from typing import Any

from pulse._conditions.words import lag_in_words, printable
from pulse._forecasts.ranking import RankedEpisode, Ranking, reason_in_words
from pulse._report.figures import amount_in_words, chance_in_words, moment_in_words, percent
from pulse._rules.rule_set import RuleSet
from pulse._targets.number import NumericTarget
from pulse._targets.spans import OccurrenceTarget, SpanTarget


@dataclass(frozen=True)
class Question:
    rule_set: RuleSet[Any]

    def __str__(self) -> str:
        """As "failure within 7 d"."""
        if isinstance(self.rule_set.target, SpanTarget):
            return self.subject
        if self.rule_set.outcome_attributes:
            return f"{self.subject}, as the episode's outcome"
        step = self.rule_set.schema.step
        return f"{self.subject} in the next {'row' if step is None else f'step of {lag_in_words(1, step)}'}"

    @property
    def is_number(self) -> bool:
        return isinstance(self.rule_set.target, NumericTarget)

    @property
    def has_two_classes(self) -> bool:
        return bool(self.rule_set.target.n_classes == 2)

    @property
    def has_many_classes(self) -> bool:
        """Or a single one."""
        return not self.is_number and not self.has_two_classes

    @property
    def subject(self) -> str:
        """The number, the class that rules speak of, or the columns that have more classes."""
        target = self.rule_set.target
        if self.is_number:
            return printable(target.name)
        if self.has_two_classes:
            return self.class_in_words(target.focus)
        return " and ".join(map(printable, target.channels))

    @property
    def order(self) -> str:
        """How episodes are ranked."""
        if self.is_number:
            return "the highest first"
        return "the most at risk first" if self.has_two_classes else "each with its likeliest class, the surest first"

    @property
    def training_mean(self) -> float:
        """Of the number, or of the class that rules speak of."""
        target = self.rule_set.target
        counts = self.rule_set.class_counts
        return float(target.offset if self.is_number else counts[target.focus] / counts.sum())

    @property
    def average(self) -> str | None:
        """That mean, in words."""
        if self.has_many_classes:
            return None
        return amount_in_words(self.training_mean) if self.is_number else percent(self.training_mean)

    def stands_out(self, episode: RankedEpisode) -> bool:
        return self.has_many_classes or episode.risk > self.training_mean

    def class_in_words(self, number: int) -> str:
        target = self.rule_set.target
        if isinstance(target, OccurrenceTarget):
            return str(target.question)
        return " and ".join(f"{printable(name)} = {printable(value)}" for name, value in self._values(number))

    def columns(self) -> dict[int, str]:
        """The headings of a table of predictions, by their position. An event has no column for its absence."""
        target = self.rule_set.target
        if self.is_number:
            return {0: f"predicted {target.name}"}
        if isinstance(target, OccurrenceTarget):
            return {1: f"P({target.question})"}
        numbers = range(target.n_classes) if target.event is None else [1]
        return {each: f"P({self.class_name(each)})" for each in numbers}

    def class_name(self, number: int) -> str:
        return ", ".join(f"{name}={value}" for name, value in self._values(number))

    def answer(self, episode: RankedEpisode) -> str:
        return amount_in_words(episode.risk) if self.is_number else chance_in_words(episode.risk)

    def reason(self, rule: int) -> str:
        return reason_in_words(self.rule_set, rule)

    def episode_name(self, episode: RankedEpisode) -> str:
        column = self.rule_set.schema.episode
        return "the log" if column is None else f"{printable(column)} {printable(episode.name)}"

    def lags(self) -> str:
        """How they count for a row of the log."""
        step = self.rule_set.schema.step
        timescale = self.rule_set.timescale
        if timescale.between_events:
            if timescale.sees_own_step:
                return "Lags count back from each row's own time, and that row has been seen."
            return "Lags count back from the event before the one that is predicted."
        nearest = f'"{lag_in_words(1, step)} earlier"'
        if not timescale.sees_own_step:
            return f"Lags count back from the predicted step: {nearest} is the one before it."
        if step is None:
            return f"Lags count back from just after each row: {nearest} is that row itself."
        return f"Lags count back from the end of each row's step: {nearest} is the step just seen."

    def timing(self, ranking: Ranking) -> list[str]:
        """What a ranking has seen, which span it is about, and how its reasons count time."""
        step = self.rule_set.schema.step
        seen = "all events" if ranking.moment is None else f"the events up to {moment_in_words(ranking.moment)}"
        nearest = f'"{lag_in_words(1, step)} earlier"'
        if ranking.step_end is not None:
            end = moment_in_words(ranking.step_end)
            return [
                f"It uses {seen}{self._span_after(ranking.step_end)}.",
                f"Reasons count back from {end}: {nearest} is the last step seen.",
            ]
        last = "event" if step is None else "step"
        example = "" if self.rule_set.timescale.between_events else f": {nearest} is that {last} itself"
        return [f"It uses {seen}.", f"Each episode's forecast and reasons count from its own last {last}{example}."]

    def _span_after(self, step_end: Any) -> str:
        target = self.rule_set.target
        step: Any = self.rule_set.schema.step
        outlook: Any = target.outlook if isinstance(target, SpanTarget) else None
        if self.rule_set.outcome_attributes or (outlook and outlook.within is None):
            return ""
        start = step_end + (outlook.lead if outlook else 0) * step
        stop = start + (outlook.within if outlook else 1) * step
        return f", and is about the time from {moment_in_words(start)} to {moment_in_words(stop)}"

    def _values(self, number: int) -> list[tuple[Any, Any]]:
        """Each of the target's channels with its value in that class."""
        target = self.rule_set.target
        positions = target.classes[number] if target.event is None else [target.event]
        alphabets = target.alphabets.items()
        return [(name, alphabet.labels[each]) for (name, alphabet), each in zip(alphabets, positions, strict=True)]
