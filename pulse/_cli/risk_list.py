"""Episodes by risk, as the terminal shows them."""

from pulse._forecasts.ranking import Ranking
from pulse._report.figures import counted, moment_in_words
from pulse._report.question import Question
from swar._io.terminal import results


def show_ranking(question: Question, ranking: Ranking, top: int) -> None:
    average = f" (on average {question.average} in training)" if question.average else ""
    results.print(f"Forecast: {question}{average}.", style="bold", soft_wrap=True)
    for sentence in question.timing(ranking):
        results.print(sentence, soft_wrap=True)
    shown = ranking.episodes[:top]
    if len(ranking.episodes) > 1:
        part = f"{top:,} of " if top < len(ranking.episodes) else ""
        results.print(f"{part}{counted(len(ranking.episodes), 'episode')}, {question.order}:", soft_wrap=True)
    names = list(map(question.episode_name, shown))
    answers = list(map(question.answer, shown))
    name_width = max(map(len, names))
    answer_width = max(map(len, answers))
    for number, (episode, name, answer) in enumerate(zip(shown, names, answers, strict=True), start=1):
        cells = [f"{number:>3}. {name:<{name_width}}", f"{answer:>{answer_width}}"]
        if question.has_many_classes:
            cells.append(question.class_in_words(episode.class_number))
        if episode.last_time is not None:
            cells.append(f"last event {moment_in_words(episode.last_time)}")
        results.print("  ".join(cells), style="bold", soft_wrap=True)
        reasons = [_numbered_reason(question, each.rule) for each in episode.reasons]
        for reason in reasons or ["no rule singles it out"]:
            results.print(f"       {reason}", soft_wrap=True)


def _numbered_reason(question: Question, rule: int) -> str:
    weakness = " (weak)" if question.rule_set.rules[rule].is_weak else ""
    return f"rule {rule + 1}{weakness}: {question.reason(rule)}"
