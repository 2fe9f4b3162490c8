"""No bytes, on any topic, raise out of the decoder or put NaN into published JSON."""

import json
import math

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from streamphi import Event, Learner
from streamphi.wire import requests
from streamphi.wire.skips import REASONS
from streamphi.wire.topics import publishable
from tests.wire.decoding import Wire

MODELS = """
[model]
time = "event"
horizon = 2
targets = [{ name = "a", symbols = [1], within = 2 }, { name = "b", symbols = [1], within = "1m" }]
[streams.robot]
mode = "control"
actions = ["1", "a"]
horizon = 0
targets = []
"""
INPUTS = """
[[inputs]]
topic = "#"
stream = "{topic[-1]}"
changes_only = true
debounce = "1s"
side.far = { topic = "t/{topic[0]}/#", bins = { edges = [1], hysteresis = 1 } }
[[inputs]]
topic = "t/#"
field = "symbol"
stream = "{key}"
bins = { edges = [0, 1e300], hysteresis = 1e308 }
key = "{id}"
time = "time"
side = { a = "side.symbol", b = { field = "reward", map = { 1 = "x" } } }
[[inputs]]
topic = "t/#"
field = "symbol"
newly_raised = true
stream = "robot"
action = "action"
reward = "sum([reward, to_number(time)])"
id = "ceil(to_number(id))"
[[inputs]]
topic = "t/#"
where = "symbol > id || !side"
symbol = "{max(symbol)} {to_number(key)}"
[[inputs]]
topic = "t/#"
each = "symbol"
field = "id.symbol || @"
bins = "auto"
changes_only = true
stream = "each"
symbol = "{key} {value}"
time = "time"
time_format = "%b %d %H:%M %Z"
[[inputs]]
topic = "t/#"
each = "@"
field = "symbol"
bits = { 0 = "a", 63 = "z" }
newly_raised = true
stream = "bits"
time = "time"
time_format = "excel"
[[inputs]]
topic = "t/#"
regex = '(?P<key>\\d+)?(?P<time>[\\d:/-]*)(?P<value>(.|..)+)$'
mask = true
stream = "lines"
key = "key"
time = "time"
"""
REMEMBERING = """
[[inputs]]
topic = "t/#"
stream = "totals"
readings = { a = "symbol", "{key}" = "reward" }
counter = true
time = "time"
due = "id"
alive = true
[[inputs]]
topic = "t/#"
stream = "lasting"
field = "symbol"
lasts = "2s"
debounce = "1s"
per = "id"
time = "time"
readings = ["reward"]
side.a = "action"
[[inputs]]
topic = "t/#"
stream = "codes"
each = "@"
field = "symbol"
newly_raised = true
lasts = { a = "1s", 1 = "3s" }
key = "key"
alive = true
[[inputs]]
topic = "t/#"
stream = "objects"
changes_only = true
"""
FIELDS = ["symbol", "id", "time", "key", "side", "action", "observation", "reward", "stream"]
FIELDS += ["readings", "due", "end"]
AWKWARD = ["nan", "inf", "1e999", "", "a", "1", "0001-01-01T00:00+23:59", "9999-12-31", "1/2/3"]
AWKWARD += ['{"symbol": [1, NaN]}', "[[", "1,234", "5 F", "a\0"]

scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.sampled_from([*AWKWARD, 1, 10**400, 1e308, 1770000000]),
    st.text(max_size=8),
    st.text("0123456789:/-+., TZam", max_size=24),
)
documents = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=12,
)
events = st.fixed_dictionaries({"symbol": scalars}, optional=dict.fromkeys(FIELDS[1:], scalars))
encoded = (documents | events | st.lists(events, max_size=3)).map(lambda d: json.dumps(d).encode())
damaged = st.builds(
    lambda j, at, b: j[:at] + b + j[at + 1 :], encoded, st.integers(0, 40), st.binary(max_size=2)
)
payloads = st.one_of(st.binary(max_size=40), encoded, encoded, damaged)
topics = st.builds(
    str.__add__,
    st.sampled_from(["streamphi/events/", "t/", "t/t/", ""]),
    st.sampled_from(["a", "robot"]) | st.text(max_size=6),
)
messages = st.tuples(topics, payloads, st.sampled_from([False, False, False, True]))
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)


def numbers_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [number for item in value for number in numbers_in(item)]
    return [value] if isinstance(value, float) else []


@pytest.mark.slow
@seeded
@given(st.sampled_from([MODELS, MODELS + INPUTS]), st.lists(messages, min_size=4, max_size=8))
def test_any_message_gives_events_or_a_known_skip_and_finite_predictions(config, messages):
    wire, learners = Wire(config), {}
    for arrival, message in enumerate(messages):
        decoded = wire.decode(*message, arrival=1770000000.0 + arrival)
        assert {*decoded.skips} <= REASONS.keys()
        assert decoded.batches or decoded.skips or message[0].startswith("t/")
        for stream, batch in decoded.batches:
            assert publishable(stream)
            msgspec.msgpack.encode(batch)
            if stream not in learners:
                learners[stream] = Learner(wire.settings.for_stream(stream))
            learner = learners[stream]
            for event in (event for event in batch if learner.settings.refusal(event) is None):
                alerts = learner.learn([event]).alerts
                prediction = learner.predict(event.key)
                # The encoder would hide a NaN as null, so look at what it is given.
                given = msgspec.to_builtins([event, prediction, alerts])
                assert all(map(math.isfinite, numbers_in(given)))
                sent = json.loads(msgspec.json.encode(replace(prediction, id=event.id)))
                total = sum(sent["probabilities"].values()) + sent["other"] + sent["novel"]
                assert math.isclose(total, 1, abs_tol=1e-4)


@seeded
@given(st.lists(st.tuples(payloads, st.booleans()), min_size=4, max_size=8))
def test_any_message_gives_the_same_storable_events_after_a_restart(messages):
    wire, restarted = Wire(REMEMBERING), Wire(REMEMBERING)
    for second, (payload, live) in enumerate(messages):
        now = 1770000000.0 + second
        times = {"arrival": now if live else None, "read_at": now}
        decoded = wire.decode("t/a", payload, **times)
        if second == 3:
            restarted = restarted.restarted()
        assert restarted.decode("t/a", payload, **times).batches == decoded.batches
        assert {*decoded.skips} <= REASONS.keys()
        for _, batch in decoded.batches:
            assert msgspec.msgpack.decode(msgspec.msgpack.encode(batch), type=list[Event]) == batch
            assert all(map(math.isfinite, numbers_in(msgspec.to_builtins(batch))))


@seeded
@given(st.sampled_from(["forecast", "reset", "?"]), payloads)
def test_any_request_gets_an_answer_in_json(verb, payload):
    try:
        response = requests.answer(requests.decode(verb, payload), {})
    except requests.BadRequest as error:
        response = requests.refusal(error.id, str(error))
    assert json.loads(response)["status"] in ("ok", "error")
