"""The `rate` alert. `kernel.py` says when a series floods or drops, and this whom to blame.

Series that flood or drop together are one incident, with one alert. It stands until the last of
them is back to its usual rate.
"""

import math

import numpy as np

from streamphi.core.kit.compiling import Array, Item, direct
from streamphi.core.kit.packing import Section, require
from streamphi.core.kit.tables import SYMBOL, Axis, Recodings, new, records, resized
from streamphi.core.options import seconds
from streamphi.core.rates import kernel, words
from streamphi.core.rates.kernel import CALM, FULL, OVER, STANDING, STREAM, RateTables
from streamphi.core.rates.weeks import HOUR, WEEK_HOURS
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.excused import NO_EDGES, Excused, is_excused
from streamphi.core.rows.layout import BLANK_ROW, EVENTS, PASS, RESUME, STOP
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Alert, Stored

TOGETHER_SECONDS = 300.0  # A change that begins so soon after an alert has the same cause.
APART = 2.5  # Times the change in all other events, for a symbol's change to be its own.
LEAST_PART = 0.2  # Of the stream's change, for one symbol to be blamed for it.
MOST_OWED = 8.0  # No alert is raised beyond this, so that alerts can't flood.


class Incident(Stored):
    symbol: str | None
    floods: bool
    raised_at: float
    rate: float  # Events a second, when it was raised.


class Saved(Stored):
    incidents: dict[int, Incident] = {}
    numbered: int = 0
    due: float = math.inf
    started: bool = False


class Rates(Stage[RateTables]):
    section = "rates"
    waits_for_time = needs_time = True
    groups = (("rate", ""),)

    def __init__(self, setup: Setup) -> None:
        settings, self._model, self._book = setup.settings, setup.model, setup.book
        self.active = "rate" in settings.alerts and settings.mode == "predict"
        t, self._saved = resized(new(RateTables), SYMBOL, 1), Saved()
        if self.section in setup.snapshot:
            section = Section(setup.snapshot, self.section, self.version)
            stored = section.tables(RateTables), section.values(Saved)
            require(stored[0].series["latest"].max() < WEEK_HOURS, "rates")
            if self.active:  # While it is off, it would miss the changes of codes.
                t, self._saved = stored
        self.tables, self._codes, self.due = t, len(t.series), self._saved.due
        head = self._head = records(t.head)[0]
        head.interval, head.warm_up = seconds(settings.false_alarm_interval), settings.warm_up
        self._excused = Excused(setup.excused)
        self._follow = direct(kernel.follow, t, BLANK_ROW, 0, False, NO_EDGES, 0.0)

    def values(self) -> Saved:
        self._saved.due = self.due
        return self._saved

    def resize(self, axis: Axis, length: int) -> None:
        """A stream without times needs no room for its symbols."""
        if axis == SYMBOL:
            self._codes = length
            if self._saved.started:
                super().resize(axis, length)

    def recode(self, recodings: Recodings) -> None:
        super().recode(recodings)
        if self._saved.incidents:  # One may have lost its last symbol.
            self.due = min(self.due, self._head.now)

    def take(self, rows: Rows) -> None:
        if not self._saved.started:
            self._saved.started = True
            self.resize(SYMBOL, self._codes)
        if rows.kind == EVENTS:
            at, edges = 0, self._excused.edges()
            while why := self._follow(self.tables, rows.table, at, rows.frozen, edges, self.due):
                at, self._head.row = self._head.row, 0
                if why == kernel.DUE:
                    self._pass(rows.first.seq + at - 1, rows.at(at, "now"))
                else:
                    self._move_buckets_on(rows, at)
                    at += 1
        elif rows.kind == PASS:
            self._pass(rows.first.seq - 1, rows.first.time)
        elif rows.kind in (STOP, RESUME):
            self._listen_from(rows.first.time)

    def _listen_from(self, time: float) -> None:
        """Downtime fills and empties no bucket, and what stands has as long again to go on."""
        t, self._head.now, self.due = self.tables, time, math.inf
        t.series["time"] = time
        for buckets, wait in (t.floods, kernel.CALM_SECONDS), (t.drops, kernel.STOPPED_SECONDS):
            standing = buckets["state"] == STANDING
            buckets["until"][standing] = time + wait
            if (standing.any() or self._saved.incidents) and not math.isnan(time):
                self.due = min(self.due, time + wait)

    @property
    def wants_to_resume(self) -> bool:
        return bool(self._saved.incidents)

    # Raising

    def _move_buckets_on(self, rows: Rows, at: int) -> None:
        seq, code, now = rows.first.seq + at, rows.at(at, "symbol"), self._head.now
        time = now + rows.at(at, "origin")
        learns = not (rows.frozen or is_excused(self._excused.edges(), time, time))
        for each in (code, STREAM) if STREAM < code < len(self.tables.series) else (STREAM,):
            for floods in (True, False):
                bucket = records(self._buckets(floods))[each]
                if bucket.state == FULL:
                    self._stand(each, floods, seq, learns)
                elif bucket.state == OVER:
                    self._calm(bucket, now)
                    self._clear_if_over(bucket.incident, seq, now, each, between=False)

    def _buckets(self, floods: bool) -> Array:
        return self.tables.floods if floods else self.tables.drops

    def _stand(self, code: int, floods: bool, seq: int, learns: bool) -> None:
        bucket, now = records(self._buckets(floods))[code], self._head.now
        blamed = self._blamed(code, floods)
        symbol = None if blamed == STREAM else self._model.name(blamed)
        for number, incident in self._saved.incidents.items():
            together = bucket.began <= incident.raised_at + TOGETHER_SECONDS
            if incident.floods == floods and (together or incident.symbol in (None, symbol)):
                bucket.incident = number
                break
        else:
            bucket.incident = self._raise(blamed, symbol, floods, seq, learns)
        bucket.state = STANDING
        if floods:
            if learns:  # It may have been a burst. However far it goes, it counts as one margin.
                bucket.peak = kernel.MARGIN * max(bucket.peak, 1.0)
            leak = max(kernel.FAR * float(self.tables.series["high"][code]), kernel.LEAST_LEAK)
            rate = bucket.count / max(now - bucket.began, kernel.CALM_SECONDS)
            bucket.leak = max(leak, math.sqrt(leak * rate))
            bucket.until = now + max(kernel.CALM_SECONDS, kernel.CALM_EVENTS / bucket.leak)
        else:
            bucket.until = now + kernel.STOPPED_SECONDS
        self.due = min(self.due, bucket.until)

    def _blamed(self, code: int, floods: bool) -> int:
        """The symbol whose own change this is, or else the stream."""
        buckets, series, head = self._buckets(floods), self.tables.series, self._head
        if code == STREAM:
            levels = np.where(series["time"] >= buckets["began"][STREAM], buckets["level"], 0.0)
            levels[STREAM] = max(LEAST_PART * levels[STREAM], kernel.LEAST_DEPTH)
            code = int(levels.argmax())
        if code == STREAM:
            return STREAM
        bucket = records(buckets)[code]
        span = max(head.now - bucket.began, 1.0)
        others = max(head.events - bucket.events - bucket.count, 0)
        usual_others = max(span * float(series["middle"][STREAM]) - bucket.usual, 0.0)
        # One event is shared out as all earlier ones were, for the hours in which none is usual.
        earlier = max(float(series["events"][code]) - bucket.count, 0.0)
        share = (earlier + 1) / (max(bucket.events, earlier) + 2)
        own = (bucket.count + share) / (bucket.usual + share)
        rest = (others + 1 - share) / (usual_others + 1 - share)
        return code if (own / rest if floods else rest / own) > APART else STREAM

    def _raise(self, code: int, symbol: str | None, floods: bool, seq: int, learns: bool) -> int:
        """Gives the new incident's number, or 0 if too many alerts are owed."""
        head, saved, buckets = self._head, self._saved, records(self._buckets(floods))
        if head.owed + 1 > MOST_OWED:
            return 0
        if learns:
            head.owed += 1
            head.caution = kernel.CAUTION**head.owed
        for number in [n for n, each in saved.incidents.items() if each.symbol == symbol]:
            self._clear(number, seq, head.now, None, between=False)  # It went the other way.
        count, span = buckets[code].count, max(head.now - buckets[code].began, 1.0)
        usual = words.rounded(buckets[code].usual)
        alert = Alert(kind="rate", state="raised", seq=seq, time=head.now, symbol=symbol)
        alert.count, alert.usual = count, usual
        alert.message = words.rate(symbol, floods, count, span, usual)
        self._book.add(alert)
        saved.numbered += 1
        saved.incidents[saved.numbered] = Incident(symbol, floods, head.now, count / span)
        return saved.numbered

    # Clearing

    def _pass(self, seq: int, time: float) -> None:
        """End what has had too few events to go on by this time."""
        for number in list(self._saved.incidents):
            self._clear_if_over(number, seq, self.due, None, between=True)
        standing = [
            (float(buckets["until"][code]), code, floods)
            for floods, buckets in ((True, self.tables.floods), (False, self.tables.drops))
            for code in np.flatnonzero(buckets["state"] == STANDING).tolist()
        ]
        self.due = math.inf
        for until, code, floods in sorted(standing):
            if until > time:
                self.due = until
                break
            bucket = records(self._buckets(floods))[code]
            self._calm(bucket, until)
            self._clear_if_over(bucket.incident, seq, until, code if floods else None, between=True)

    def _calm(self, bucket: Item, time: float) -> None:
        bucket.state, bucket.count = CALM, 0
        bucket.level = bucket.fullest = bucket.usual = 0.0
        bucket.began, bucket.events = time, self._head.events

    def _clear_if_over(
        self, number: int, seq: int, time: float, code: int | None, between: bool
    ) -> None:
        """`code` is the series that has just become calm."""
        if not (incident := self._saved.incidents.get(number)):
            return
        buckets = self._buckets(incident.floods)
        if not ((buckets["state"] != CALM) & (buckets["incident"] == number)).any():
            lasted = code is not None and self._became_usual(incident, code, time)
            message = words.new_rate(incident.symbol, incident.floods) if lasted else None
            self._clear(number, seq, time, message, between)

    def _became_usual(self, incident: Incident, code: int, time: float) -> bool:
        """Whether it is over because the usual range has moved to where the rate is."""
        series = records(self.tables.series)[code]
        if time - incident.raised_at < HOUR:
            return False
        if incident.floods:
            return bool(series.shifted > 0 and kernel.FAR * series.high > incident.rate / APART)
        return bool(series.shifted < 0 and series.low / kernel.FAR < incident.rate * APART)

    def _clear(
        self, number: int, seq: int, time: float, message: str | None, between: bool
    ) -> None:
        symbol = self._saved.incidents.pop(number).symbol
        alert = Alert(kind="rate", state="cleared", seq=seq, time=time, symbol=symbol)
        alert.message = message
        self._book.add(alert, between=between)
