"""The job's two functions, on either side of its one shuffle."""

import base64
import logging
import math
import time
from collections.abc import Iterator
from itertools import starmap
from pathlib import Path
from typing import Any

from msgspec import Raw, msgpack
from pyflink.common import Row, Types
from pyflink.datastream import FlatMapFunction, KeyedProcessFunction, TimeDomain
from pyflink.datastream.state import ListStateDescriptor

from streamphi.flink.inbox import WAIT_SECONDS
from streamphi.flink.keeper import Awake, Keeper, Output
from streamphi.flink.moving import Seeds
from streamphi.flink.routing import Message, Router, StreamMemory
from streamphi.settings import Settings

log = logging.getLogger("streamphi")

EXPORT = "$export"  # The topic of a stream that leaves the job. No prefix can have a $.
_END = 2**63 - 1  # The watermark that follows a bounded input.
# One field crosses the shuffle quicker than five, and may hold a null.
_pack, _unpack = msgpack.Encoder().encode, msgpack.Decoder(tuple[str, Message, bool]).decode
_unpack_name = msgpack.Decoder(tuple[str, Raw, Raw]).decode


def stream_of(routed: bytes) -> str:
    """The key of what `Route` gives."""
    return _unpack_name(routed)[0]


class _Counters:
    """Flink's counters in the group `streamphi`, each made when it is first needed."""

    def __init__(self, context: Any) -> None:
        self._group = context.get_metrics_group().add_group("streamphi")
        self._counters: dict[tuple[str, str], Any] = {}

    def add(self, name: str, reason: str, amount: int) -> None:
        if (counter := self._counters.get((name, reason))) is None:
            group = self._group.add_group("reason", reason) if reason else self._group
            counter = self._counters[name, reason] = group.counter(name)
        counter.inc(int(amount))


class Route(FlatMapFunction):  # type: ignore[misc]
    """Gives a row of topic, payload, retained and arrival to each stream that it may feed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def open(self, runtime_context: Any) -> None:
        self._router, self._count = Router(self._settings), _Counters(runtime_context).add

    def flat_map(self, row: Any) -> Iterator[bytes]:
        topic, payload, retained, arrival = row
        if arrival is not None and not math.isfinite(arrival):
            arrival = None
        payload = payload.encode() if isinstance(payload, str) else bytes(payload or b"")
        message = topic or "", payload, bool(retained), arrival
        skips: list[str] = []
        try:
            if not (names := self._router.streams(message[0], payload)):
                unused = StreamMemory(self._settings.limits.remembered)
                skips = self._router.read(None, unused, message, True)[1]
        except Exception:
            log.exception("Lost a message on %.100r through a fault in streamphi", topic)
            names, skips = [], ["internal_error"]
        for reason in skips:
            self._count("skipped", reason, 1)
        for index, name in enumerate(names):
            yield _pack((name, message, index == 0))


class Forecast(KeyedProcessFunction):  # type: ignore[misc]
    """Keyed by stream. With `export`, each stream leaves the job when the input ends."""

    def __init__(self, settings: Settings, state_dir: Path | None, export: bool) -> None:
        self._settings, self._state_dir, self._export = settings, state_dir, export
        self._seeds: Seeds | None = None

    def open(self, runtime_context: Any) -> None:
        entries = ListStateDescriptor("streamphi-entries-1", Types.PICKLED_BYTE_ARRAY())
        inboxes = ListStateDescriptor("streamphi-inbox-1", Types.PICKLED_BYTE_ARRAY())
        self._seeds = Seeds(self._state_dir, self._settings) if self._state_dir else None
        self._keeper = Keeper(
            self._settings,
            runtime_context.get_list_state(entries),
            runtime_context.get_list_state(inboxes),
            _Counters(runtime_context).add,
            self._seeds,
        )

    def close(self) -> None:
        if self._seeds:
            self._seeds.close()

    def process_element(self, value: Any, ctx: Any) -> Iterator[Any] | None:
        awake = self._keeper.find(stream_of(value))
        if messages := awake.inbox.offer(value, now := time.time()):
            return starmap(Row, self._take(awake, messages, ctx.timer_service()))
        if len(awake.inbox) == 1:
            timers = ctx.timer_service()
            timers.register_processing_time_timer(math.ceil((now + WAIT_SECONDS) * 1000))
            timers.register_event_time_timer(_END)  # Flink drops the other when the input ends.
        return None

    def on_timer(self, timestamp: int, ctx: Any) -> Iterator[Any]:
        timers = ctx.timer_service()
        awake = self._keeper.find(ctx.get_current_key())
        outputs = self._take(awake, awake.inbox.empty(time.time()), timers) if awake.inbox else []
        if timestamp == _END and self._export:
            outputs.append((EXPORT, base64.b64encode(self._keeper.export(awake)).decode()))
        elif (watermark := timers.current_watermark()) != _END:  # An input's end is no silence.
            if ctx.time_domain() == TimeDomain.EVENT_TIME:
                outputs += self._advance(awake, timestamp, timers)
            else:  # The watermark may have passed a timer while its cause was in the inbox.
                while (due := _millis(awake.timer)) <= watermark:
                    outputs += self._advance(awake, due, timers)
        return starmap(Row, outputs)

    def _take(self, awake: Awake, messages: list[bytes], timers: Any) -> list[Output]:
        is_new = awake.entries <= 1  # Or just saved: a timer that is set twice fires once.
        outputs = self._keeper.take(awake, (_unpack(routed)[1:] for routed in messages))
        if is_new and (outputs or awake.entries) and timers.current_watermark() != _END:
            timers.register_event_time_timer(_END)  # For its export.
        self._set_timer(awake, timers)
        return outputs

    def _advance(self, awake: Awake, millis: int, timers: Any) -> list[Output]:
        outputs = self._keeper.advance(awake, millis / 1000)
        self._set_timer(awake, timers)
        return outputs

    def _set_timer(self, awake: Awake, timers: Any) -> None:
        if (due := self._keeper.next_timer(awake)) is not None and _millis(due) != _END:
            timers.register_event_time_timer(_millis(due))


def _millis(due: float) -> int:
    """Flink counts milliseconds. Two more put a timer past `due`, whatever the rounding."""
    return math.floor(due * 1000) + 2 if due * 1000 < _END // 2 else _END
