"""Everything that changes a stream, as the journal holds it.

Applying a stream's records in order gives the very stream that the daemon had.
"""

from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from msgspec import Struct, json

from streamphi.core.options import ModelSettings
from streamphi.core.values import BareEvents, Event
from streamphi.stream.mutes import Mute

_SHARED_SETTINGS = 256  # More tables than a config has.


class _Record(Struct, array_like=True, tag=str.lower, gc=False):
    pass


class Heard(Struct, array_like=True, gc=False):
    """When and how a message was read from the broker."""

    time: float | None = None
    since: float | None = None  # When this unbroken stretch of listening began.
    listened: float = 0.0  # Seconds of listening so far, over all runs.
    lost_at: float | None = None  # When the broker last turned out to have kept no session.
    at_most_once: bool = False  # It came at QoS 0, which brokers don't keep for an absent client.
    waited: float = 0.0  # The most seconds that it may have spent in a backlog.
    resent: bool = False  # The broker has sent it before, and it may have been stored then.


class Begin(_Record):
    """A new learner with these settings: a stream's first record, and each reset."""

    settings: dict[str, Any]


class Configure(_Record):
    """The settings changed. Whatever that loses was accepted before it was written."""

    settings: dict[str, Any]


class Learn(_Record):
    """Events as they came. Without `heard`, they are known to hold no duplicate."""

    events: list[Event] | BareEvents
    heard: Heard | None = None


class Advance(_Record):
    """Nothing has come until `now`, in the stretch of listening that began at `since`."""

    now: float
    since: float | None = None
    lost_at: float | None = None  # As in `Heard`.


class Interrupt(_Record):
    """Nobody is listening, until the next record."""


class Freeze(_Record):
    frozen: bool


class Label(_Record):
    """A user's word on the sessions that have this signature. None takes it back."""

    signature: str
    normal: bool | None


class Muting(_Record):
    """A new mute, asked for at the time `now`. The stream gives it its id."""

    mute: Mute
    now: float


class Unmuting(_Record):
    mute_id: str
    now: float


class Shrink(_Record):
    """Free about half of the stream's memory.

    The choice is recorded because it goes by sizes, which differ a little after a restore.
    """

    halves: tuple[bool, bool] | None = None  # From `Learner.worth_halving`. Format 1 had none.


Order = Label | Muting | Unmuting
"""The records that a stream may refuse."""
Record = Begin | Configure | Learn | Advance | Interrupt | Freeze | Order | Shrink


class StoredSettings(NamedTuple):
    """All of a stream's settings, as a later release may have other defaults."""

    values: dict[str, Any]
    fingerprint: str


_STORED: dict[int, tuple[ModelSettings, StoredSettings]] = {}


def stored(settings: ModelSettings) -> StoredSettings:
    """Thousands of streams share a few settings, so this is worked out once for each."""
    if id(settings) not in _STORED:
        if len(_STORED) > _SHARED_SETTINGS:
            _STORED.clear()
        values = settings.model_dump(mode="json")
        fingerprint = blake2b(json.encode(values), digest_size=8).hexdigest()
        _STORED[id(settings)] = settings, StoredSettings(values, fingerprint)
    return _STORED[id(settings)][1]


def settings_of(record: Begin | Configure) -> ModelSettings:
    return _validated(json.encode(record.settings))


@lru_cache(_SHARED_SETTINGS)
def _validated(settings: bytes) -> ModelSettings:
    return ModelSettings.model_validate(json.decode(settings))
