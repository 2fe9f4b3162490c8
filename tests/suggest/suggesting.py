"""A config from messages, and the events that a config gives for them."""

import json
import tomllib

from streamphi.settings import Settings
from streamphi.suggest import Hearing, config_text, plan
from tests.wire.decoding import Wire

START = 1_770_000_000.0


def message(topic, payload, at=0.0, retained=False):
    if not isinstance(payload, str | bytes):
        payload = json.dumps(payload)
    return topic, payload if isinstance(payload, bytes) else payload.encode(), retained, START + at


def spaced(sent, seconds=60):
    """Messages from pairs of a topic and a payload, at uneven times."""
    return [message(*pair, at=seconds * (n + n * n % 7 / 8)) for n, pair in enumerate(sent)]


def suggested(messages, settings=None):
    settings = settings or Settings()
    hearing = Hearing(settings)
    for each in messages:
        hearing.hear(*each)
    return config_text(plan(hearing), hearing, settings)


def tables(messages):
    return tomllib.loads(suggested(messages))


def left_out(config):
    """The config's closing comment, as one line."""
    return " ".join(config.partition("# Left out, and why:")[2].replace("\n#", "").split())


def events(config, messages):
    wire = Wire(config)
    return [
        (stream, event.key, event.symbol, event.readings, event.time, event.arrival)
        for each in messages
        for stream, batch in wire.decode(*each).batches
        for event in batch
    ]


def symbols(heard, later=()):
    """Each event's stream, key and symbol under the config for `heard`, but for signs of life."""
    given = events(suggested(heard), [*heard, *later])
    return [event[:3] for event in given if event[2] is not None and event[0] != "heartbeats"]


def readings(heard, later=()):
    return [(e[0], e[1], e[3]) for e in events(suggested(heard), [*heard, *later]) if e[3]]
