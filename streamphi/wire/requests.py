"""Requests on `<prefix>/request/<verb>`, and their answers on `<prefix>/response/<verb>`."""

import re
from contextlib import suppress
from datetime import tzinfo
from typing import Annotated, Literal

import msgspec

from streamphi.core.map_report import REPORT_LIMIT
from streamphi.core.options import MAX_STEPS, seconds
from streamphi.core.ranked import SURPRISE
from streamphi.core.values import AlertKind, Scalar, checked_signature, symbol_text
from streamphi.stream.mutes import Mute
from streamphi.wire.payloads import JSON_OPENERS, json_of, text_of
from streamphi.wire.skips import REASONS, Skip
from streamphi.wire.times import LATEST, unix_time

READING_VERBS = ("forecast", "explain", "report", "keys", "alerts", "mutes", "labels")
OPERATORS_VERBS = ("acknowledge", "mute", "unmute", "label", "unlabel")
CHANGING_VERBS = (*OPERATORS_VERBS, "freeze", "resume", "reset")
"""These need the config's permission."""

MAX_BYTES = 16_384  # Room for a name, a key, an id and a note, even where JSON escapes each letter.
MAX_NOTE = 1000  # Characters.
_MAX_NESTING = 8  # A request is flat. The slack lets a mistaken one get an error about its field.
_NEEDED = {"acknowledge": "alert_id", "mute": "until", "unmute": "mute_id"}
_ALERT_OR_PAGE = re.compile(r"\d+-[0-9a-f]{8}|#\d+")


class Request(msgspec.Struct, forbid_unknown_fields=True):
    """Each verb reads the fields that `docs/topics.md` gives it, and passes over the others."""

    stream: str
    id: Scalar | None = None
    key: str | None = None
    steps: Annotated[int, msgspec.Meta(ge=1, le=MAX_STEPS)] = 5
    limit: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = REPORT_LIMIT
    by: str = SURPRISE
    signature: str = ""
    verdict: Literal["normal", "abnormal"] | None = msgspec.field(default=None, name="as")
    kind: AlertKind | None = None
    since: float | str | None = None
    before: float | str | None = None
    alert_id: str = ""
    note: Annotated[str, msgspec.Meta(max_length=MAX_NOTE)] | None = None
    start: float | str | None = msgspec.field(default=None, name="from")
    until: float | str | None = None
    mute_id: str = ""

    def span(self, now: float, zone: tzinfo) -> tuple[float | None, float | str | None]:
        """`since` as a time, and `before` as one too, unless it names an alert or a page."""
        since = None if self.since is None else _time("since", self.since, zone, now, -1)
        if self.before is None or _ALERT_OR_PAGE.fullmatch(str(self.before)):
            return since, self.before
        return since, _time("before", self.before, zone, now, -1)

    def mute(self, now: float, zone: tzinfo) -> Mute:
        """The mute that it asks for. Raises `BadRequest`.

        >>> from datetime import UTC
        >>> mute = Request("shop", start="1970-01-02", until="2h").mute(0, UTC)
        >>> mute.start, mute.until, mute.excuses
        (86400.0, 93600.0, True)
        """
        planned = self.start is not None
        start = now if self.start is None else _time("from", self.start, zone, now, 1)
        until = _time("until", self.until, zone, start, 1)
        if until <= start:
            raise BadRequest(f"until should be later than {'from' if planned else 'now'}")
        # To mute one kind for being a nuisance says nothing about the source.
        idle = self.kind is None or (planned and self.kind in ("silence", "rate"))
        excuses = idle and self.key is None
        return Mute(
            start=start, until=until, kind=self.kind, key=self.key, note=self.note, excuses=excuses
        )


def _time(name: str, value: object, zone: tzinfo, origin: float, sign: int) -> float:
    """A time, or a duration after `origin`, or with a `sign` of -1 before it."""
    with suppress(ValueError):
        return min(origin + sign * seconds(str(value)), LATEST)
    try:
        return unix_time(value, zone)
    except ValueError:
        raise BadRequest(
            f'{name} should be Unix seconds, a time such as "2027-12-24 18:00", '
            'or a duration such as "2h"'
        ) from None


class BadRequest(ValueError):
    """The message says what is wrong. `id` is the caller's, where it could be read."""

    def __init__(self, message: str, request_id: Scalar | None = None) -> None:
        super().__init__(message)
        self.id = request_id


def decode(verb: str, payload: bytes) -> Request:
    """The request, or `BadRequest`. Bare text is a stream's name.

    >>> decode("forecast", b'{"id": 7, "stream": "line1", "steps": 3}').steps
    3
    """
    if len(payload) > MAX_BYTES:
        raise BadRequest(f"a request may have up to {MAX_BYTES} bytes")
    try:
        text = text_of(payload)
        given = json_of(text, _MAX_NESTING) if text[0] in JSON_OPENERS else text
    except Skip as skip:
        raise BadRequest(f'{REASONS[skip.reason]}; send {{"stream": "NAME", "id": 1}}') from None
    if not isinstance(given, dict):
        given = {"stream": given}
    request_id = given.get("id") if isinstance(given.get("id"), str | int | float) else None
    if verb not in (verbs := READING_VERBS + CHANGING_VERBS):
        raise BadRequest(f"unknown request: use {', '.join(verbs)}", request_id)
    if verb == "label" and given.get("as") not in ("normal", "abnormal"):
        raise BadRequest('"as" should be "normal" or "abnormal"', request_id)
    if verb in _NEEDED and given.get(_NEEDED[verb]) in (None, ""):
        raise BadRequest(f'{verb} needs "{_NEEDED[verb]}"', request_id)
    for name in ("stream", "key", "mute_id"):
        if isinstance(given.get(name), int | float):
            given[name] = symbol_text(given[name])
    try:
        request = msgspec.convert(given, Request)
        if verb in ("label", "unlabel"):
            request.signature = checked_signature(request.signature)
    except ValueError as error:
        raise BadRequest(str(error), request_id) from None
    return request


def answer(request: Request, data: object, more: str | None = None) -> bytes:
    """The response to a request that was carried out. `more` says that a list was cut."""
    fields = {"id": request.id, "stream": request.stream, "status": "ok", "data": data}
    return msgspec.json.encode(fields | {"more": more} if more else fields)


def refusal(request_id: Scalar | None, why: str) -> bytes:
    """The response to a request that was not."""
    return msgspec.json.encode({"id": request_id, "status": "error", "error": why})
