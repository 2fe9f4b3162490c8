"""Slow twins of the kernels for readings, from whole histories and with no running state."""

from collections import defaultdict

import numpy as np


def least_absolute_weights(examples, first_doubt, small_error):
    """Ridge regression solved afresh after each example, which weighs by its error when it came."""
    size = len(examples[0][0])
    squares, products, weights = np.eye(size) / first_doubt, np.zeros(size), np.zeros(size)
    for inputs, outcome in examples:
        weight = 1 / max(abs(outcome - weights @ inputs), small_error)
        squares += weight * np.outer(inputs, inputs)
        products += weight * outcome * inputs
        weights = np.linalg.solve(squares, products)
    return weights


def fading_mean(values, rate):
    """A plain mean of the first 1 / rate values, and from then on one that fades at this rate."""
    first = int(1 / rate)
    mean = np.mean(values[:first])
    later = np.array(values[first:])
    ages = np.arange(len(later))[::-1]
    return mean * (1 - rate) ** len(later) + rate * (later * (1 - rate) ** ages).sum()


def day_profile(times, values, rate):
    """For each half hour of the day, the fading mean of its means. The last is not yet over."""
    by_half_hour, by_time_of_day = defaultdict(list), defaultdict(list)
    for time, value in zip(times, values, strict=True):
        by_half_hour[time // 1800].append(value)
    for half_hour, some in list(by_half_hour.items())[:-1]:
        by_time_of_day[half_hour % 48].append(np.mean(some))
    return [fading_mean(by_time_of_day[n], rate) for n in range(48)]


def last_values(events, end):
    """After each event, its key's last value under each name, or None."""
    known = defaultdict(dict)
    for event in events:
        known[event.key] |= {n: v for n, v in (event.readings or {}).items() if np.isfinite(v)}
        if event.symbol == end and event.key is not None:
            del known[event.key]
        yield dict(known.get(event.key, {})) or None
