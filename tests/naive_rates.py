"""Slow twins of the kernels of `rate` and of the wrong hour. Events are (time, symbol), in UTC."""

import math
from collections import defaultdict

HOUR, DAY = 3600, 86_400


def first_change(times, usual, start):
    """When a lone series on its first day is first found to flood or drop, from `start` on.

    `usual` is its steady rate a second. Every stretch that ends at an event is tried.
    """
    times = [time for time in times if time >= start]
    for last, now in enumerate(times):
        for first, then in enumerate(times[: last + 1]):
            events = last - first
            if events + 1 - 2 * usual * (now - then) > 3 * (20 + 120 * usual):
                return now
            if usual / 2 * (now - then) - events > 3 * (10 + 120 * usual):
                return now
    return None


def wrong_hours(events, rate=0.001):
    """The times of the events at a wrong hour. It leaves out forgetting and the allowance."""
    visits = defaultdict(dict)  # By symbol and hour since 1970, the weight of the visit.
    for time, symbol in events:
        own, hour = visits[symbol], int(time // HOUR)
        if hour in own:
            continue
        weights = [sum(w for at, w in own.items() if at % 24 == each) for each in range(24)]
        apart = [min((at - hour) % 24, (hour - at) % 24) for at in range(24) if weights[at] >= 3]
        nearest, count = min(apart, default=0), sum(weights) / 3
        old = bool(own) and hour // 24 - min(own) // 24 >= 7
        lacking = count * (2 * nearest - 1) / 24
        odd = old and nearest >= 2 and count >= 20 and lacking >= math.log(1 / rate) / 2
        own[hour] = 1 if odd else 3
        if odd:
            yield time
