"""A replay's report in words: for a terminal, and at greater length for a page."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import islice
from zoneinfo import ZoneInfo

from streamphi.core.ranked import SURPRISE
from streamphi.core.values import Alert
from streamphi.reports import keys, maps, plots
from streamphi.reports.alerts import alert_list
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
from streamphi.reports.replay_readings import readings_report, readings_verdict
from streamphi.reports.result import ROUTINE, Result
from streamphi.reports.sessions import left_out, session_report
from streamphi.reports.tallies import AlertTally
from streamphi.reports.targets import target_report
from streamphi.reports.wording import amount, counted, heaviest, off_by, percent, printable
from streamphi.stream.stream import Stream

_ENOUGH_EVENTS = 100  # A stream's default warm-up.
_CLEAR_GAIN = 0.02  # The share of a baseline's log loss that counts as beating it.
_SMALLEST_BIN = 20  # Events. With fewer, the share that came true is mostly chance.
_PRINTED_SIGNATURES, _PAGED_SIGNATURES = 10, 30  # A screen or two, and a printed page.
_LISTED_KEYS = 10  # For each ranking: as many as someone will look up.
_LIKELY_NOVEL = 0.05  # A new symbol always has some chance, which is no news below this.
_STEPS_AHEAD, _ACTIONS = 10, 5  # The JSON has the rest.
_PRINTED_ALERTS = {  # The kinds whose `message` says it all, with their sections' titles.
    "reading": "Abnormal readings",
    "rate": "Floods and drops",
    "new_symbol": "New symbols",
}
_ALERT_SECTIONS = {"silence": "Silences", "overdue": "Overdue", "pattern": "Pattern matches"}


def printed_report(result: Result, alerts: AlertTally) -> Iterator[Content]:
    """What a terminal shows above the map. Where the scores mean nothing, only the opening."""
    yield part("title", name(result.stream)), _opening(result)
    if not result.has_findings:
        return
    if result.readings:
        yield section("readings", "Readings", readings_report(result.readings))
    for kind, title in _PRINTED_ALERTS.items():
        kept, raised = alerts.kept(kind)
        if raised:
            told = (_printed_alert(result, alert) for alert in kept)
            yield section(kind, title, told, left_out(raised - len(kept), "earlier alert"))
    if result.scores_symbols:
        yield section("scores", "How well it predicted", _scores(result), _calibration(result))
    for score in result.targets:
        yield section("target", ["Target ", name(score.name)], target_report(score, plotted=False))
    if result.sessions:
        yield section("sessions", "Sessions", session_report(result.sessions, _PRINTED_SIGNATURES))


def _printed_alert(result: Result, alert: Alert) -> Part:
    when = f"event {alert.seq:,}" if alert.time is None else _local(result, alert.time)
    return sentence(when, for_key(alert.key), ": ", name(alert.message or alert.kind))


def printed_outlook(result: Result) -> Iterator[Content]:
    """What a terminal shows below the map: its rivals, and what it expects next."""
    switched = f"The active map switched {counted(result.switches, 'time')}."
    changed = f"The source seemed to change {counted(result.changes, 'time')}"
    forgot = result.changes > 0 and sentence(f"{changed}, so the map forgot earlier events.")
    rivals = maps.rivals_table(result.map)
    yield section("rivals", "Candidate maps", rivals, sentence(switched), forgot)
    yield section("next", "Outlook", (_forecast if result.mean_reward is None else _advice)(result))


def paged_report(result: Result, alerts: AlertTally, stream: Stream) -> Part:
    """The sections of the HTML report, but for the map."""
    opening = section("opening", name(result.stream), _opening(result))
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
    when = partial(_local, result, form="%Y-%m-%d %H:%M:%S")

    def surprise(alert: Alert) -> Content:
        return alert.surprise_bits is not None and f"{alert.surprise_bits:.1f} bits of surprise"

    def listed(kind: str, target: str | None = None) -> Content:
        kept, raised = alerts.kept(kind, target)
        order = "most surprising" if kind == "unusual" else "latest"
        said = (heading if target else lead)(f"{counted(raised, 'alert')}, the {order} first")
        more = left_out(raised - len(kept), "alert")
        return raised > 0 and [said, alert_list(kept, when, surprise), more]

    if result.readings:
        yield section("readings", "Readings", readings_report(result.readings))
    for kind, title in _PRINTED_ALERTS.items():
        if told := listed(kind):
            yield section(kind, title, told)
    if result.sessions:
        yield section("sessions", "Sessions", session_report(result.sessions, _PAGED_SIGNATURES))
    if unusual := listed("unusual"):
        yield section("unusual", "Unusual events", unusual)
    for number, score in enumerate(result.targets):
        content = target_report(score, plotted=True), listed("target", score.name)
        yield section(f"target-{number}", ["Target ", name(score.name)], content)
    orders = [score.name for score in result.targets] or [SURPRISE]
    rankings = [stream.keys(by, _LISTED_KEYS, None) for by in orders]
    if rankings[0].keys:
        said = lead(f"{counted(rankings[0].open, 'key')} had not ended by the file's last event.")
        lists = (
            (
                heading(printable(keys.order_name(ranked.by)), f": {keys.which_keys(ranked)}"),
                keys.keys_list(ranked, name, when),
            )
            for ranked in rankings
        )
        yield section("keys", "Open keys at risk", said, lists)
    for kind, title in _ALERT_SECTIONS.items():
        if others := listed(kind):
            yield section(kind, title, others)


def _opening(result: Result) -> Iterator[Content]:
    """The file's size and span, the verdict, and what may cast doubt on it."""
    sizes = {_predicted(result): result.symbols, "reading": len(result.readings)}
    held = [counted(count, what) for what, count in sizes.items() if count]
    yield note(", ".join([counted(result.events, "event"), *held]))
    if result.first_time is not None and result.last_time is not None:
        first, last = _local(result, result.first_time), _local(result, result.last_time)
        zone = result.timezone or "UTC"
        yield note(f"From {first} to {last}")
        yield note(f"Time zone: {zone}, for hours, weekdays and times without a zone")
    yield (note(f"Note: {printable(each)}") for each in result.notes)
    warnings = (each for each in result.warnings if each != result.unscored)
    yield (sentence(f"Warning: {printable(each)}", tone="doubt") for each in warnings)
    verdicts = [readings_verdict(result.readings)] if result.readings else []
    if result.symbols > 1 or not verdicts:
        verdicts += _verdict(result).splitlines()
    verdict, *more = verdicts
    yield sentence(verdict, tone="verdict"), map(sentence, more)
    if result.alerts and result.has_findings:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(result.alerts.items()))
        yield sentence(f"Alerts that would have been raised: {counts}.")


def _verdict(result: Result) -> str:
    """Whether the model is any good, in a sentence. A second one may follow on a new line."""
    what = _predicted(result)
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


def _local(result: Result, time: float, form: str = "%Y-%m-%d %H:%M") -> str:
    """A time in the stream's zone, which the reader's may not be."""
    return datetime.fromtimestamp(time, ZoneInfo(result.timezone or "UTC")).strftime(form)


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
