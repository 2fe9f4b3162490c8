"""A savepoint that the release c272981 took, and the simulated messages before and after it.

That release ran its own kafka.sql at one slot, on the first `SAVED` messages, and was stopped.
"""

from pathlib import Path

SAVEPOINT = Path(__file__).with_name("savepoint-c272981.tar.xz")
START = 1_750_000_000
ROUNDS, SAVED_ROUNDS = 2100, 2000  # So many that each stream has a snapshot, and entries since.
STREAMS = ("door", "pump")
SAVED = SAVED_ROUNDS * len(STREAMS)
CONFIG = """
[model]
timezone = "UTC"
time = "arrival"

[[inputs]]
topic = "plant/+"
stream = "{topic[1]}"
changes_only = true
"""


def symbol(seq):
    return ("idle", "run", "stop")[seq % 3]


def messages():
    """The first messages after the savepoint repeat the last ones, and so are no events."""
    seqs = [*range(1, SAVED_ROUNDS + 1), *range(SAVED_ROUNDS, ROUNDS + 1)]
    return [
        {"topic": f"plant/{name}", "payload": symbol(seq), "time": START + 10 * seq}
        for seq in seqs
        for name in STREAMS
    ]


def partition_of(row):
    return STREAMS.index(row["topic"].removeprefix("plant/"))
