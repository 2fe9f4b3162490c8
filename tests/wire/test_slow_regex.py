"""A regex's allowance of processor time, and patterns that are too large to compile."""

import time

import pytest
import regex
from pydantic import ValidationError

from streamphi.settings.inputs import Input
from tests.wire.decoding import one_input

EXPONENTIAL = "regex = '^(?P<value>(a|aa)+)$'"
SLOW = "a" * 200 + "b"


def test_a_slow_line_costs_no_other_line_of_its_message():
    wire = one_input(f"each = '@'\n{EXPONENTIAL}")
    outcomes = wire("t/x", [SLOW, "aa", "b"] * 100)
    assert outcomes == ["aa"] * 100 + ["!slow_regex", "!no_match"] * 100


def test_many_slow_messages_share_one_allowance():
    wire, started = one_input(EXPONENTIAL), time.thread_time()
    assert wire.each("t/x", *[SLOW, "aa"] * 40) == ["!slow_regex", "aa"] * 40
    assert time.thread_time() - started < 5  # Each with an allowance of its own would take 10 s.


def test_a_pause_of_the_process_loses_no_line(monkeypatch):
    class Paused:
        """A pattern whose first search times out without having used the processor."""

        def __init__(self, pattern, compile=regex.compile):
            self.pattern = compile(pattern)
            self.groupindex = self.pattern.groupindex
            self.paused = False

        def search(self, line, timeout):
            if not self.paused:
                self.paused = True
                raise TimeoutError
            return self.pattern.search(line, timeout=timeout)

    monkeypatch.setattr(regex, "compile", Paused)
    assert one_input(f"each = '@'\n{EXPONENTIAL}")("t/x", ["aa"] * 880) == ["aa"] * 880


@pytest.mark.parametrize(
    "pattern",
    [
        "(a{1000}){200}",
        r"([)\]]{1000}\)){200,}?",
        "(?x)(a{1000}) {200}",
        "(?:" * 17 + "a" + ")+" * 17,
        "a" * 100_001,
    ],
    ids=range(5),
)
def test_a_pattern_that_is_huge_once_unrolled_is_refused(pattern):
    with pytest.raises(ValidationError, match="too large"):
        Input(topic="t", regex=pattern)


@pytest.mark.parametrize(
    "pattern", [r"^(.{15}) (\S+ ){3,9999}[0-9a-f]{64}", "a{0,1000000}", r"\{999999}"]
)
def test_usual_counts_are_accepted(pattern):
    assert Input(topic="t", regex=pattern).regex == pattern
