"""The readings that the page plots stay within their bounds."""

import math

from msgspec.structs import replace

from streamphi import Learner
from streamphi.daemon.recent_readings import MOST_SERIES, POINTS, RecentReadings

BLANK = Learner().predict()


def said(key, value=1.0, abnormal=False):
    reading = {"value": value, "abnormal": abnormal, "next": [value - 1, value, value + 1]}
    return replace(BLANK, key=key, readings={"temp": reading})


def points(recent, key):
    return recent.look_at("a", said(key))["temp"]


def test_each_of_the_latest_values_has_the_range_that_came_before_it():
    recent = RecentReadings()
    for n in range(1000):
        recent.add("a", said("k", 10.0 * n), n)
    first, *_, last = kept = points(recent, "k")
    assert (len(kept), first.low) == (POINTS, math.inf)
    assert (last.at, last.lowest, last.low, last.high) == (999, 9990, 9979, 9981)
    recent.forget("a")
    assert not points(recent, "k")


def test_in_a_large_fleet_an_abnormal_key_and_one_that_is_looked_at_get_room():
    recent, fleet = RecentReadings(), [f"k{n}" for n in range(MOST_SERIES + 10)]
    for time in range(3):
        for key in fleet:
            recent.add("a", said(key), time)
    assert not points(recent, fleet[-1])
    recent.add("a", said(fleet[-1]), 3)
    recent.add("a", said("hot", abnormal=True), 3)
    keys = (fleet[5], fleet[-1], "hot", fleet[0])
    assert [len(points(recent, key)) for key in keys] == [3, 1, 1, 0]
