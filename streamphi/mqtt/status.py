"""What the connection shows of itself, on the page and in the metrics."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(slots=True)
class ConnectionStatus:
    """Counts run from the start of the process."""

    connected: bool = False
    subscribed: bool = False
    protocol: str | None = None
    connection_problem: str | None = None
    connections: int = 0
    subscriptions: int = 0  # Times that the filters have been subscribed.
    refusals: Counter[str] = field(default_factory=Counter)  # login, subscription, publish.

    messages: int = 0
    redelivered: int = 0
    incoming_messages: int = 0  # Read, and not yet acknowledged.
    incoming_bytes: int = 0  # Read, and not yet both learnt and stored.
    pauses: int = 0  # Times that reading stopped at `limits.incoming_bytes`.
    cut_backlogs: int = 0  # Those that were probably cut at the broker's queue limit.
    published: int = 0
    outgoing_bytes: int = 0
    outgoing_dropped: int = 0
