"""The events without a symbol that one message gives a stream, joined where they agree."""

from streamphi.core.values import Event


def merged(events: list[Event]) -> list[Event]:
    """The readings of one key and moment make one event, however many metrics or items held them.

    A key needs one sign of life at most, and none if it has another event.

    >>> [e.readings for e in merged([Event(readings={name: 1.0}) for name in "aba"])]
    [{'a': 1.0, 'b': 1.0}, {'a': 1.0}]
    """
    telling = {event.key for event in events if not is_sign_of_life(event)}
    signs = {event.key: event for event in events if event.key not in telling}
    kept = []
    latest: dict[str | None, Event] = {}
    for event in events:
        if is_sign_of_life(event) and signs.get(event.key) is not event:
            continue
        earlier = latest.get(event.key)
        if earlier is not None and _can_join(earlier, event):
            if event.readings:
                earlier.readings = earlier.readings or {}
                earlier.readings.update(event.readings)
        else:
            kept.append(event)
            latest[event.key] = event
    return kept


def is_sign_of_life(event: Event) -> bool:
    return event.symbol is None and not event.readings and event.due is None and not event.end


def _can_join(earlier: Event, later: Event) -> bool:
    if later.symbol is not None or not (earlier.readings or {}).keys().isdisjoint(
        later.readings or ()
    ):
        return False
    if (earlier.time, earlier.arrival, earlier.id) != (later.time, later.arrival, later.id):
        return False
    return not later.end and later.side in (None, earlier.side) and later.due in (None, earlier.due)
