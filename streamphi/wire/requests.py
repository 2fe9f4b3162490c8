"""Requests on `<prefix>/request/<verb>`, and their answers on `<prefix>/response/<verb>`."""

from typing import Annotated, Literal

import msgspec

from streamphi.core.map_report import REPORT_LIMIT
from streamphi.core.options import MAX_STEPS
from streamphi.core.ranked import SURPRISE
from streamphi.core.values import Scalar, checked_signature, symbol_text
from streamphi.wire.payloads import JSON_OPENERS, json_of, text_of
from streamphi.wire.skips import REASONS, Skip

READING_VERBS = ("forecast", "explain", "report", "keys")
CHANGING_VERBS = ("label", "freeze", "resume", "reset")
"""These need the config's permission."""

MAX_BYTES = 4096  # Room for a name, a key and an id, even with long names in UTF-8.
_MAX_NESTING = 8  # A request is flat. The slack lets a mistaken one get an error about its field.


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
    for name in ("stream", "key"):
        if isinstance(given.get(name), int | float):
            given[name] = symbol_text(given[name])
    try:
        request = msgspec.convert(given, Request)
        if verb == "label":
            request.signature = checked_signature(request.signature)
    except ValueError as error:
        raise BadRequest(str(error), request_id) from None
    return request


def answer(request: Request, data: object) -> bytes:
    """The response to a request that was carried out."""
    return msgspec.json.encode(
        {"id": request.id, "stream": request.stream, "status": "ok", "data": data}
    )


def refusal(request_id: Scalar | None, why: str) -> bytes:
    """The response to a request that was not."""
    return msgspec.json.encode({"id": request_id, "status": "error", "error": why})
