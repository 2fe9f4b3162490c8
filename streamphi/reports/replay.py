"""A replay's report in words: for a terminal, and at greater length for a page."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from streamphi.core.options import ModelSettings
from streamphi.core.ranked import SURPRISE
from streamphi.reports import keys, maps, plots
from streamphi.reports.forecasts import for_key, has_ended, likeliest
from streamphi.reports.layout import (
    Content,
    Part,
    group,
    heading,
    joined,
    lead,
    name,
    note,
    part,
    section,
    sentence,
    table,
)
from streamphi.reports.questions import asks, next_question, questions
from streamphi.reports.replay_alerts import WORDED, alert_sections, listed, local, printed_alerts
from streamphi.reports.replay_readings import readings_report, readings_verdict
from streamphi.reports.result import DAY, ROUTINE, Result, weekly
from streamphi.reports.sessions import session_report
from streamphi.reports.tallies import AlertTally
from streamphi.reports.targets import target_report
from streamphi.reports.wording import amount, counted, heaviest, off_by, percent, printable
from streamphi.stream.stream import Stream

_ENOUGH_EVENTS = 100  # A stream's default warm-up.
_CLEAR_GAIN = 0.02  # The share of a baseline's log loss that counts as beating it.
_FAR_BETTER = 0.8  # Of the baseline's log loss. A map that is below this has found a pattern.
_SMALLEST_BIN = 20  # Events. With fewer, the share that came true is mostly chance.
_PRINTED_SIGNATURES, _PAGED_SIGNATURES = 10, 30  # A screen or two, and a printed page.
_LISTED_KEYS = 10  # For each ranking: as many as someone will look up.
_LIKELY_NOVEL = 0.05  # A new symbol always has some chance, which is no news below this.
_STEPS_AHEAD, _ACTIONS = 10, 5  # The JSON has the rest.
_WHOLE_MAP = 0.9  # The share of the events from which a map is taken to cover them all.


def printed_report(
    result: Result, settings: ModelSettings, alerts: AlertTally
) -> Iterator[Content]:
    """What a terminal shows above the map. Where the scores mean nothing, only the opening."""
    yield part("title", name(result.stream)), _facts(result), _verdicts(result)
    if not result.has_findings:
        return
    if result.readings:
        yield section("readings", "Readings", readings_report(result.readings))
    yield printed_alerts(alerts, result.timezone)
    if result.scores_symbols:
        yield section("scores", "How well it predicted", _scores(result), _calibration(result))
    for target, score in zip(settings.targets, result.targets, strict=True):
        content = sentence(asks(target)), target_report(score, plotted=False)
        yield section("target", ["Target ", name(score.name)], content)
    if result.sessions:
        yield section("sessions", "Sessions", session_report(result.sessions, _PRINTED_SIGNATURES))


def printed_outlook(result: Result) -> Iterator[Content]:
    """What a terminal shows below the map: its rivals, and what it expects next."""
    switched = f"The active map switched {counted(result.switches, 'time')}."
    changed = f"The source seemed to change {counted(result.changes, 'time')}"
    forgot = result.changes > 0 and sentence(f"{changed}, so the map forgot earlier events.")
    rivals = maps.rivals_table(result.map)
    yield section("rivals", "Candidate maps", rivals, sentence(switched), forgot)
    yield section("next", "Outlook", (_forecast if result.mean_reward is None else _advice)(result))


def map_coverage(result: Result) -> Part | None:
    """A caution that the map was drawn from only some of the events, if it was."""
    covered, whole = result.map_events, result.seq - result.without_symbol
    if not result.scores_symbols or covered >= _WHOLE_MAP * whole:
        return None
    why = "Learning was frozen for the rest" if result.frozen else "It has forgotten earlier ones"
    if result.changes and not result.frozen:
        why += f", as the source seemed to change {counted(result.changes, 'time')}"
    advice = "" if result.frozen else ' With forget = "never" it covers them all.'
    said = f"The map covers only {covered:,} of the {whole:,} events. {why}.{advice}"
    return sentence(said, tone="doubt")


def paged_report(result: Result, alerts: AlertTally, stream: Stream) -> Part:
    """The sections of the HTML report, but for the map."""
    asked = result.has_findings and questions(result, stream.learner.settings)
    answers = asked, next_question(result), _verdicts(result)
    opening = section("opening", name(result.stream), answers, _facts(result))
    if not result.scores_symbols:
        return group(opening, result.has_findings and _findings(result, alerts, stream))
    history = stream.own.history
    model = (
        heading("Log loss by event number"),
        plots.loss_plot(history.curve(result.seq), history.switches),
        heading("Calibration"),
        plots.calibration_plot(result.calibration, result.calibration_error),
        heading("Candidate maps, by Cost in bits"),
        maps.rivals_chart(result.map),
    )
    scores = section("scores", "How well it predicted", _scores(result), model)
    return group(opening, _findings(result, alerts, stream), scores)


def _findings(result: Result, alerts: AlertTally, stream: Stream) -> Iterator[Content]:
    """The sections on what was found in the file, the most telling first."""
    zone = result.timezone
    when = partial(local, timezone=zone)
    targets = zip(stream.learner.settings.targets, result.targets, strict=True)
    for number, (target, score) in enumerate(targets):
        content = target_report(score, plotted=True), listed(alerts, zone, "target", score.name)
        title: Content = ["Target ", name(score.name)]
        yield section(f"target-{number}", title, sentence(asks(target)), content)
    if result.readings:
        yield section("readings", "Readings", readings_report(result.readings))
    yield alert_sections(alerts, zone, WORDED)
    if result.sessions:
        yield section("sessions", "Sessions", session_report(result.sessions, _PAGED_SIGNATURES))
    yield alert_sections(alerts, zone, ["unusual"])
    orders = [score.name for score in result.targets] or [SURPRISE] * result.scores_symbols
    rankings = [stream.keys(by, _LISTED_KEYS, None) for by in orders]
    if rankings and rankings[0].keys:
        said = lead(f"{counted(rankings[0].open, 'key')} had not ended by the file's last event.")
        lists = (
            (
                heading(printable(keys.order_name(ranked.by)), f": {keys.which_keys(ranked)}"),
                keys.keys_list(ranked, name, when),
            )
            for ranked in rankings
        )
        yield section("keys", "Open keys at risk", said, lists)
    yield alert_sections(alerts, zone, ["silence", "overdue", "pattern"])


def _facts(result: Result) -> Iterator[Content]:
    """The file's size and span, how it was read, and what may cast doubt on the scores."""
    sizes = {_predicted(result): result.symbols, "reading": len(result.readings)}
    held = [counted(count, what) for what, count in sizes.items() if count]
    yield note(", ".join([counted(result.events, "event"), *held]))
    yield span_notes(result.first_time, result.last_time, result.timezone)
    yield doubts(result.notes, [each for each in result.warnings if each != result.unscored])


def span_notes(first: float | None, last: float | None, timezone: str | None) -> Iterator[Part]:
    if first is not None and last is not None:
        since, until = (local(time, timezone, "%Y-%m-%d %H:%M") for time in (first, last))
        yield note(f"From {since} to {until}")
        yield note(f"Time zone: {timezone or 'UTC'}, for hours, weekdays and times without a zone")


def doubts(notes: list[str], warnings: list[str]) -> Iterator[Part]:
    yield from (note(f"Note: {printable(each)}") for each in notes)
    yield from (sentence(f"Warning: {printable(each)}", tone="doubt") for each in warnings)


def _verdicts(result: Result) -> Iterator[Content]:
    verdicts = [readings_verdict(result.readings)] if result.readings else []
    if result.symbols > 1 or not verdicts:
        verdicts += _verdict(result).splitlines()
    verdict, *more = verdicts
    yield sentence(verdict, tone="verdict"), map(sentence, more)
    if result.alerts and result.has_findings:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(result.alerts.items()))
        yield sentence(f"Alerts that would have been raised: {counts}.")
        if result.alerts_per_week and (result.last_time or 0) - (result.first_time or 0) >= DAY:
            yield sentence(f"That is {weekly(result.alerts_per_week)} a week.")


def _verdict(result: Result) -> str:
    """Whether the model is any good, in a sentence. A second one may follow on a new line."""
    what = _predicted(result)
    if not result.symbols:
        return "The events are only signs of life, so there is nothing to predict."
    if result.symbols < 2:
        return f"There is only one {what}, so there is nothing to predict."
    if result.unscored:
        return result.unscored
    skipped = sum(count for reason, count in result.skipped.items() if reason not in ROUTINE)
    if skipped > result.events:
        share = percent(skipped / (skipped + result.events))
        return f"Most rows were skipped ({share}), so the scores say little about this file."
    if result.events < _ENOUGH_EVENTS:
        return "There are too few events to judge the model."
    if result.skill is None or result.skill < _CLEAR_GAIN:
        if result.numeric:
            return "As symbols, these numbers show no pattern. Give --reading COL, or --bins auto."
        if result.active_log_loss_bits < _FAR_BETTER * result.baselines.frequencies_bits:
            return (
                "There is a pattern, but the predictions were too sure: they had no less surprise "
                f"than the {what}s' frequencies.\nThe active map alone did far better."
            )
        return f"No pattern found: the {what}s' frequencies alone predict about as well."
    said = (
        f"Skill {percent(result.skill)}: that much less surprise than by the {what}s' frequencies."
    )
    if what == "reward":
        return said
    gain = 1 - result.log_loss_bits / result.baselines.last_symbol_bits
    if gain < _CLEAR_GAIN:
        return f"{said}\nThe last symbol alone tells about as much."
    return f"{said}\nThat is {percent(gain)} less than by the last symbol alone."


def _predicted(result: Result) -> str:
    """The word for what the scores are about. In control mode the model predicts rewards."""
    return "symbol" if result.mean_reward is None else "reward"


def _scores(result: Result) -> Iterator[Part]:
    if not result.scored:
        return
    baselines, what = result.baselines, _predicted(result)
    by_last = ["frequencies after the last symbol", f"{baselines.last_symbol_bits:.3f}", ""]
    rows = [
        ["streamphi", f"{result.log_loss_bits:.3f}", f"{result.accuracy:.1%}"],
        ["its active map alone", f"{result.active_log_loss_bits:.3f}", ""],
        *([by_last] if what == "symbol" else []),
        ["frequencies", f"{baselines.frequencies_bits:.3f}", ""],
        [f"all {what}s alike", f"{baselines.uniform_bits:.3f}", ""],
        ["same as last", "", f"{baselines.same_as_last_accuracy:.1%}"],
    ]
    yield table(["Predictor", "Log loss, bits an event", "Right first guess"], rows)
    if firsts := result.events - result.scored:
        unscored = "had no symbol or came" if result.readings else "came"
        yield note(
            "Each event is scored by the prediction that was published after its key's event "
            f"before. That leaves out {counted(firsts, 'event')} that {unscored} first for a key."
        )
    if frozen := result.frozen:
        yield sentence(
            f"Frozen for the last {counted(frozen.events, 'event')}: {frozen.log_loss_bits:.3f} "
            f"bits an event, and {frozen.accuracy:.1%} right."
        )


def _calibration(result: Result) -> Iterator[Part]:
    if not (bins := [each for each in result.calibration if each.count >= _SMALLEST_BIN]):
        return
    off = off_by(result.calibration_error)
    yield sentence(f"Calibration: the first guess's probability is {off}.")
    counts = (f"{b.count}" if b.count < 1e4 else f"{b.count / 1e3:.0f}k" for b in bins)
    rows = [["came true", *(percent(each.observed) for each in bins)], ["events", *counts]]
    yield table(["it said", *(percent(each.predicted) for each in bins)], rows)


def _forecast(result: Result) -> Iterator[Part]:
    long_run, prediction = result.map.long_run, result.prediction
    yield sentence(
        "In the long run: " if prediction.key is None else "If a key never ended: ",
        likeliest(long_run.frequencies),
        long_run.mean_value is not None and f"; mean value {amount(long_run.mean_value)} an event",
    )
    novel = {"a new symbol": prediction.novel} if prediction.novel >= _LIKELY_NOVEL else {}
    yield sentence("Next", _whose(result), ": ", likeliest(prediction.probabilities | novel))
    for step, ahead in islice(enumerate(prediction.ahead or (), 1), 1, _STEPS_AHEAD):
        yield sentence(f"  at step {step}: ", likeliest(ahead))


def _advice(result: Result) -> Iterator[Part]:
    prediction = result.prediction
    yield sentence(f"Mean reward of the file's actions: {amount(result.mean_reward or 0)} an event")
    best = heaviest(prediction.action_values or {})[:_ACTIONS]
    values = joined(", ", ((name(action), f" {amount(value)}") for action, value in best))
    advised = "Advised next", _whose(result), ": ", name(prediction.action)
    yield sentence(advised, " (action values: ", values, ")")


def _whose(result: Result) -> Content:
    return " for a new key" if has_ended(result.prediction) else for_key(result.prediction.key)
