"""A target in words: how its warnings have done, and what comes before it."""

from collections.abc import Iterator

from streamphi.core.options import Target
from streamphi.core.values import Prediction, TargetScore
from streamphi.reports.forecasts import chance_bar, for_key, has_ended, wait
from streamphi.reports.layout import (
    Content,
    Part,
    group,
    heading,
    joined,
    lead,
    name,
    note,
    sentence,
    strong,
    symbol,
    table,
)
from streamphi.reports.plots import sweep_plot
from streamphi.reports.questions import asks, too_early
from streamphi.reports.wording import counted, duration, off_by, percent

_PRECURSORS = 5  # The JSON has more.


def target_report(score: TargetScore, plotted: bool) -> Iterator[Content]:
    """All that a replay says of a target."""
    if too_early(score):
        yield lead(_waiting(score))
        return
    yield lead(_outcome(score))
    if verdict := _verdict(score):
        yield sentence(verdict, tone="" if score.foreseeable and score.beats_chance else "doubt")
    yield sentence(_record(score))
    if score.episodes and any(row.warnings for row in score.sweep):
        yield heading("What other thresholds would do")
        yield plotted and sweep_plot(score, _whole(score))
        yield _sweep(score)
    yield _precursors(score)
    yield note(_probabilities(score))


def target_panel(target: Target, prediction: Prediction, score: TargetScore | None) -> Part:
    """A target on the live page: its chance now, beside its record."""
    is_open = not has_ended(prediction)
    chance = (prediction.targets or {}).get(target.name) if is_open else None
    asked = [asks(target)]
    if is_open and prediction.key is not None:
        asked += [" This is", for_key(prediction.key), "."]
    if score and score.questions and not too_early(score):
        asked.append(f" Usually {percent(score.base_rate)}.")
    if is_open and (words := wait((prediction.targets_in or {}).get(target.name))):
        asked.append(f" Wait for it: {words}.")
    over = score is not None and chance is not None and chance >= score.threshold
    tone = "rest" if chance is None else "first" + " over" * over
    now = [group(chance_bar(name(target.name), chance, tone), tone="bars"), note(asked)]
    if score is None:
        return group(group(now), tone="target")
    record = joined(" ", [strong(_outcome(score)), _record(score), _verdict(score)])
    if too_early(score):
        record = [_waiting(score)]
    none = not target.late_after and note("No symbol is known to come before it.")
    precursors = _precursors(score) or none
    return group(group(now, sentence(record, tone="record")), group(precursors), tone="target")


def _waiting(score: TargetScore) -> str:
    """What to say in place of a record, while it is too early for one."""
    said = (
        f"It is too early to judge: {score.open_questions:,} forecasts wait for their key to end, "
        f"and {score.questions:,} are settled."
    )
    if score.settles_in is None:
        return f"{said} It needs a longer history, in which most keys reach their end."
    return f"{said} It needs about {duration(score.settles_in)} more."


def _outcome(score: TargetScore) -> str:
    if not score.episodes:
        return "It has never happened, so there is nothing to foresee."
    said = f"{score.episodes_warned:,} of {counted(score.episodes, 'episode')} warned of"
    if score.time_under_warning is None:
        return f"{said}."
    return f"{said}, with a warning standing for {score.time_under_warning:.1%} of {_whole(score)}."


def _whole(score: TargetScore) -> str:
    """What the time under warning is a share of."""
    return "the time" if score.lead_unit == "seconds" else "the events"


def _verdict(score: TargetScore) -> str | None:
    """Whether the warnings beat chance."""
    if not score.episodes:
        return None
    if score.foreseeable is None:
        return "There are too few episodes to tell whether it can be foreseen."
    if not score.foreseeable:
        said = "It can't be foreseen from these events: no threshold beats warning at random"
        return f"{said} for the same share of {_whole(score)}."
    if score.beats_chance:
        return f"Warning at random for as long would catch {score.episodes_by_chance:,.1f}."
    advice = "Raise its budget." if score.budget else "Set a budget, or another threshold."
    return f"That could be chance, but other thresholds do better. {advice}"


def _record(score: TargetScore) -> str:
    """How many warnings there were, how many were false, and how early the others came."""
    limit = f"At a threshold of {percent(score.threshold)}"
    if score.budget:
        limit = f"With a budget of {percent(score.budget)}"
    said = f"{limit}: {counted(score.warnings, 'warning')}"
    if score.warnings:
        said += f", {score.false_alarms:,} false"
        if score.false_alarms_per_day is not None:
            said += f" ({score.false_alarms_per_day:.2f} false alarms a day)"
    if score.lead is not None:
        said += f". Mean lead time of a true warning: {_length(score.lead, score.lead_unit)}"
    return f"{said}."


def _probabilities(score: TargetScore) -> str:
    if not score.questions:
        return "No forecast has run its course, so its probabilities have no score."
    return (
        f"{counted(score.questions, 'forecast')}, {off_by(score.calibration_error)}. "
        f"Log loss {score.log_loss_bits:.3f} bits, against {score.base_log_loss_bits:.3f} "
        f"by its base rate of {percent(score.base_rate)}."
    )


def _sweep(score: TargetScore) -> Part:
    """How the thresholds that warned at all would have done."""
    header = ["Threshold", "Warned of", "By chance", "Under warning", "Lead", "False alarms"]
    rows = (
        [
            percent(row.threshold),
            f"{row.episodes_warned:,}",
            f"{row.episodes_by_chance:,.1f}",
            f"{row.time_under_warning or 0:.1%}",
            _length(row.lead, score.lead_unit),
            f"{row.false_alarms:,}",
        ]
        for row in score.sweep
        if row.warnings
    )
    return table(header, rows)


def _precursors(score: TargetScore) -> Part | None:
    if not score.precursors:
        return None
    usual = percent(score.precursors[0].base_rate)
    rows: list[list[Content]] = [
        [
            symbol(each.symbol),
            f"{each.followed:,} of {each.count:,}, {percent(each.share)}",
            _length(each.lead, each.lead_unit),
        ]
        for each in score.precursors[:_PRECURSORS]
    ]
    return table(["Comes before it", f"Followed (usually {usual})", "Mean wait"], rows)


def _length(length: float | None, unit: str) -> str:
    if length is None:
        return ""
    return duration(length) if unit == "seconds" else f"{length:.1f} events"
