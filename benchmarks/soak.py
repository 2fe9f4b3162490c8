"""Kills the daemon at random moments under load, and checks that nothing is lost or doubled.

The events are simulated, and mostly repeats, which are what a careless check for redeliveries
would drop. The daemon has too little memory for all streams, so they keep going to sleep. The
reference is an unbroken daemon with room for all, on the same topics under another client id.
"""

import json
import random
import tempfile
import threading
import time
from collections import Counter
from contextlib import nullcontext
from itertools import count, product

from tests.e2e.other_brokers import Nats
from tests.e2e.servers import Broker, Client, Daemon, until

STREAMS = [f"s{number}" for number in range(30)]
MESSAGES_A_SECOND = 1000
TIGHT_MIB = 2  # A stream takes 0.05 MiB when it is new, and 0.5 MiB at `max_contexts`.
CONFIG = """
[[inputs]]
topic = "soak/+"
stream = "{{topic[1]}}"
[mqtt]
client_id = "{name}"
prefix = "{name}"
protocol = "{protocol}"
[model]
max_contexts = 1000  # So that however long the run, no stream outgrows the memory by itself.
[limits]
journal_bytes = 2_000_000  # Small, so that kills also fall among snapshots.
memory_mib = {memory_mib}
ids = 2000
"""


def produce(client, with_ids, sent, stop, rng):
    ids, ticks = count(), count()
    while not stop.wait(20 / MESSAGES_A_SECOND):
        first = next(ticks) // 5  # Three streams are busy at a time, and they take turns.
        for number in range(20):
            stream, size = (
                STREAMS[(first + rng.randrange(3)) % len(STREAMS)],
                rng.choice([1] * 9 + [25]),
            )
            events = rng.choices(["run", "idle", "jam"], [20, 3, 1], k=size)
            if with_ids:
                events = [{"symbol": symbol, "id": next(ids)} for symbol in events]
            client.publish(f"soak/{stream}", events if size > 1 else events[0], wait=number == 19)
            sent[stream] += size


def last_prediction(client, name, stream):
    def found():
        latest = client.received[f"{name}/predictions/{stream}"][-1:]
        return latest and b'"symbol":"end"' in latest[0] and json.loads(latest[0])

    return until(found, 300)


def soak(folder, kills, protocol, with_ids, seed=0, on=None):
    """Counts of events sent, lost and doubled, and whether the last predictions are the same.

    It runs on a Mosquitto of its own, or `on` a running broker.
    """
    names = [f"{name}-{int(with_ids)}" for name in ("killed", "unbroken")]
    rng, sent, stop = random.Random(seed), Counter(), threading.Event()
    with (
        nullcontext(on) if on else Broker(folder) as broker,
        Client(broker, ["+/predictions/#"]) as client,
    ):
        # Waking streams is slow, and a broker that resends on a short timer would then swamp it.
        limits = 1024 if isinstance(broker, Nats) else TIGHT_MIB, 1024
        killed, unbroken = (
            Daemon(
                broker,
                folder,
                config=CONFIG.format(name=name, protocol=protocol, memory_mib=mib),
                name=name,
            )
            for name, mib in zip(names, limits, strict=True)
        )
        with unbroken, killed:
            arguments = client, with_ids, sent, stop, random.Random(seed + 1)
            producer = threading.Thread(target=produce, args=arguments)
            producer.start()
            try:
                for number in range(kills):
                    time.sleep(rng.uniform(0, 0.6))
                    killed.kill()
                    killed.start(wait=False)
                    if number % 10 < 9:  # Every tenth kill falls on the start itself.
                        killed.wait_metric("streamphi_mqtt_connected", 1)
            finally:
                stop.set()
                producer.join()
            killed.wait_ready()
            # What NATS sends again comes late, and would follow the end.
            if isinstance(broker, Nats):
                time.sleep(2 * Nats.ACK_WAIT_SECONDS + 1)
            for stream in STREAMS:
                client.publish(f"soak/{stream}", "end")
            ours, theirs = (
                [last_prediction(client, name, stream) for stream in STREAMS] for name in names
            )
            slept = killed.metric("streamphi_streams_awake") < len(STREAMS)
            # The sum of all surprises would show a lost event even where a doubled one hid it.
            sums = [
                [daemon.metric("streamphi_surprise_total", stream=stream) for stream in STREAMS]
                for daemon in (killed, unbroken)
            ]
    excess = [last["seq"] - 1 - sent[stream] for stream, last in zip(STREAMS, ours, strict=True)]
    return {
        "events": sent.total(),
        "lost": sum(max(0, -n) for n in excess),
        "doubled": sum(max(0, n) for n in excess),
        "slept": slept,
        "same": ours == theirs and sums[0] == sums[1],
    }


def main(options):
    kills, sound = 2 if options.quick else 100, True
    print("| MQTT | Ids | Kills | Events | Lost | Doubled | Slept | Equals an unbroken run |")
    print("|---|---|---:|---:|---:|---:|---|---|")
    for protocol, with_ids in product(("5", "3.1.1"), (False, True)):
        with tempfile.TemporaryDirectory() as folder:
            result = soak(folder, kills, protocol, with_ids)
        sound &= result["same"] and result["slept"] and not result["lost"] and not result["doubled"]
        print(
            f"| {protocol} | {'yes' if with_ids else 'no'} | {kills} | {result['events']:,} "
            f"| {result['lost']} | {result['doubled']} | {'yes' if result['slept'] else 'NO'} "
            f"| {'yes' if result['same'] else 'NO'} |",
            flush=True,
        )
    if not sound:
        raise SystemExit("events were lost or doubled, predictions differ, or no stream slept")
