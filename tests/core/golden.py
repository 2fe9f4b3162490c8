"""Golden runs: what learners said of simulated streams, to notice any change that isn't meant.

`python -m tests.core.golden` writes `golden.json.gz` anew. Do that only for a change that is meant
to alter predictions or alerts.
"""

import gzip
import json
import random
from pathlib import Path

import msgspec

from streamphi import Event, Learner, ModelSettings
from streamphi.core.values import Outcome
from streamphi.settings import load
from tests.core.test_promises import CASES as PROMISES

FILE = Path(__file__).with_name("golden.json.gz")
CONFIGS = Path(__file__).parents[2] / "config"
START = 1.7e9
KEPT_EVERY = 40  # Predictions. All alerts are kept.


def shipped(config, stream, **changes):
    settings = load(CONFIGS / f"{config}.toml").for_stream(stream)
    return ModelSettings.model_validate(dict(settings) | {"timezone": "Europe/Paris"} | changes)


def site(steps, ends=(), keys=0, gap=20.0, side=False, producer=False, seed=0, count=1800):
    """Each key walks through `steps`, with some slips. Now and then a key or the stream stalls.

    A `producer` gives times of its own, with strays, gaps and jumps of its clock.
    """
    rng, now, offset, places, serial = random.Random(seed), START, 0.0, {}, 0
    for n in range(count):
        now += rng.expovariate(1 / gap) + 400 * gap * (n % 601 == 600)
        if keys and len(places) < keys:
            serial += 1
            places[f"k{serial}"] = 0
        key = rng.choice([*places]) if keys else None
        place = places.get(key, 0)
        slip = rng.random()
        symbol = f"odd{n // 300}" if slip < 0.004 else steps[place % len(steps)]
        places[key] = place + (1 if slip < 0.85 else rng.choice([0, 2]))
        if symbol in ends or (keys and slip > 0.997):
            del places[key]
        event = Event(symbol, id=n, key=key, arrival=None if 900 < n < 930 else now)
        if side:
            event.side = {"recipe": str(n // 200 % 3)}
        if producer:
            offset += 7200 * (n == 1100) - 90_001.5 * (n == 1400)
            event.time = now + offset + (rng.choice([-1, 1]) * 1e5 if n % 173 == 172 else 0)
            event.arrival = event.arrival if producer == "live" else None
        yield event


ROOMS = ["hall", "kitchen", "hall", "front_door", "bed", "bath"]
STATES = ["Idle", "Starting", "Execute", "Execute", "alarm 6", "Holding", "Held", "Execute"]
LOG = ["login", "cart", "cart", "pay", "logout", "logout"]
TICKET = ["new", "assigned", "waiting", "escalated", "closed", "cancelled"]
SHIPPED = {
    "home": (shipped("home", "house"), site(ROOMS, gap=200)),
    "home washer": (shipped("home", "washer"), site(["off", "washing", "heating"], gap=600)),
    "plant": (shipped("plant", "plant/a"), site(STATES, keys=4, side=True, gap=40)),
    "plant alarms": (shipped("plant", "alarms/a"), site(STATES, gap=60)),
    "plant chatter": (shipped("plant", "chatter/a"), site(STATES, keys=6, gap=8)),
    "service": (shipped("service", "s"), site(LOG, ["logout"], 12, 9, producer="live")),
    "service evicting": (
        shipped("service", "s", max_keys=10, warm_up=200),
        site(LOG, ["logout"], 12, 15, producer="file"),
    ),
    "process": (shipped("process", "p"), site(TICKET, TICKET[-2:], 15, 4000, producer="file")),
    "plant with its own times": (
        shipped("plant", "plant/a", time="event", max_keys=6),
        site(STATES, keys=5, side=True, producer="file"),
    ),
}
CASES = {name: (settings, [*events]) for name, (settings, events) in SHIPPED.items()}
CASES |= {name: (ModelSettings(**given), events) for name, (given, events) in PROMISES.items()}


def run(settings, events, size, every=KEPT_EVERY):
    """Learn in pieces of `size`. Time passes, and listening stops, at fixed places between."""
    learner, predictions, alerts = Learner(settings), [], []
    for start in range(0, len(events), 300):
        part = events[start : start + 300]
        for at in range(0, len(part), size):
            outcome = learner.learn(part[at : at + size], into=Outcome(predictions=[]))
            predictions += outcome.predictions
            alerts += outcome.alerts
        if start == 600:
            learner.interrupt()
        elif part[-1].arrival:
            alerts += learner.advance(part[-1].arrival + 1)
    said = {"predictions": predictions[::every], "alerts": alerts}
    return msgspec.to_builtins(said | {"targets": learner.target_scores()})


def stored():
    return json.loads(gzip.decompress(FILE.read_bytes()))


if __name__ == "__main__":
    text = json.dumps({name: run(*case, size=1) for name, case in CASES.items()})
    short = json.loads(
        text, parse_float=lambda n: float(f"{float(n):.{8 + 7 * (float(n) > 1e8)}g}")
    )
    FILE.write_bytes(gzip.compress(json.dumps(short).encode(), mtime=0))
