"""What the user asked of a replay, in plain words, each question with its short answer."""

from collections.abc import Iterator

from streamphi.core.options import DUE, END, ModelSettings, Target
from streamphi.core.values import TargetScore
from streamphi.reports.layout import Content, Part, joined, name, sentence, symbol
from streamphi.reports.result import Result
from streamphi.reports.wording import amount, counted, duration, percent

_NAMED = 4  # Symbols or readings in one question.
_SELDOM = 0.1  # Of the episodes. Warning of fewer may beat chance, but is of little use.


def questions(result: Result, settings: ModelSettings) -> Iterator[Part]:
    """The targets' questions, which are the user's own, and then those that the options imply."""
    for target, score in zip(settings.targets, result.targets, strict=True):
        yield from _answered(asks(target), _foresight(score))
    if result.readings and "reading" in settings.alerts:
        names = _any_of([name(each.name) for each in result.readings])
        raised = result.alerts.get("reading", 0)
        answer = f"Yes, {counted(raised, 'time')}." if raised else "No alert was raised."
        yield from _answered(["Was ", names, " ever abnormal?"], answer)
    if (sessions := result.sessions) and sessions.judged:
        answer = f"{sessions.flagged:,} of the {sessions.judged:,} that were judged."
        yield from _answered("How many sessions were abnormal?", answer)


def next_question(result: Result) -> Part:
    """The question that the verdict answers."""
    if result.mean_reward is not None:
        return sentence("What will each action earn?", tone="question")
    what = "values" if result.readings else "event"
    return sentence(f"Can the next {what} be foreseen?", tone="question")


def asks(target: Target) -> Content:
    """A target's question."""
    if target.late_after == DUE:
        return "Will a case still be open when it is due?"
    if target.late_after:
        return f"Will a case still be open {target.late_after} after its first event?"
    within = target.within
    length = counted(within, "event") if isinstance(within, int) else within
    span = " before the case ends" if within == END else f" within {length}"
    return ["Will ", _awaited(target), span, "?"]


def too_early(score: TargetScore) -> bool:
    """Whether most forecasts wait for their key's end. The rest, of quick keys, mislead."""
    return score.open_questions > score.questions


def _awaited(target: Target) -> Content:
    if target.pattern:
        return ["the pattern ", name(target.pattern), " match"]
    if target.above is not None:
        return [name(target.reading), f" rise above {amount(target.above)}"]
    if target.below is not None:
        return [name(target.reading), f" fall below {amount(target.below)}"]
    return [_any_of([*map(symbol, target.symbols)]), " come"]


def _any_of(names: list[Part]) -> Content:
    others = len(names) - _NAMED
    named: list[Content] = [*names[:_NAMED], *[counted(others, "other")] * (others > 0)]
    *firsts, last = named
    return joined(" or ", [joined(", ", firsts), last])


def _answered(question: Content, answer: str) -> Iterator[Part]:
    yield sentence(question, tone="question")
    yield sentence(answer, tone="answer")


def _foresight(score: TargetScore) -> str:
    if too_early(score):
        return "It is too early to say, as most cases have yet to end."
    if not score.episodes:
        return "It never happened, so nothing shows whether it can be foreseen."
    warned = (
        f"it happened {counted(score.episodes, 'time')}, {score.episodes_warned:,} with a warning"
    )
    if not score.beats_chance:
        chance = f"{warned}, which chance could do too"
        if score.foreseeable:
            return f"It can be foreseen, but not at this threshold: {chance}."
        doubt = "It is too soon to say" if score.foreseeable is None else "It was not foreseen"
        return f"{doubt}: {chance}."
    seldom = score.episodes_warned < _SELDOM * score.episodes
    said = f"It {'was seldom' if seldom else 'can be'} foreseen: {warned}"
    if score.lead:
        lead = score.lead
        ahead = duration(lead) if score.lead_unit == "seconds" else counted(round(lead), "event")
        said += f", on average {ahead} ahead"
    false = percent(score.false_alarms / score.warnings) if score.warnings else "none"
    return f"{said}. Of its warnings, {false} came to nothing."
