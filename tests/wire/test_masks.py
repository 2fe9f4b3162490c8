"""Lines of one kind share a template, and lines of different kinds don't."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamphi.wire import masks
from streamphi.wire.masks import MAX_LENGTH, mask


@pytest.mark.parametrize(
    ("template", "lines"),
    [
        ("job * took *", ["job 7 took 3 ms", " job  x-81f took 0.5s", "job #2 took <1 sec"]),
        ("sent *", ["sent 0 bytes", "sent 2048 bytes (2.0 KB)", "sent 1, 2, 3"]),
        ("open *: denied", [f"open {p}: denied" for p in ("/etc/a", "./b", r"C:\x\y", "/s?a=b&c")]),
        ("ask *", ["ask db.example.org", "ask 10.0.0.1:80", "ask https://a/b?c=d", "ask a@b"]),
        ("link * up", ["link aa:bb:cc:dd:ee:ff up", "link 00:1b:cc:02:ee:0f up"]),
        ("due at *", ["due at Sat Jul  9 12:16:52 2005", "due at Mon, 3 Feb 2025 1:02 PM"]),
        ("Invalid user * from *", ["Invalid user ann from 10.1.1.1", "Invalid user bo from h2"]),
        ("set name=* tag=*", ["set name=a tag='x y'", 'set name=4 tag="z"']),
        ("INFO up", ["\x1b[1;32mINFO\x1b[0m up"]),
        ("no table *", ["no table 'users'", 'no table "orders"']),
    ],
)
def test_values_are_masked(template, lines):
    assert {mask(line) for line in lines} == {template}


@pytest.mark.parametrize(
    "line", ["I/O error", "user deleted", "can't, won't", "java.io.IOException: Tür zu", "May fail"]
)
def test_words_stay(line):
    assert mask(line) == line


def test_long_lines_that_start_alike_stay_apart():
    first, second = (mask("word " * 100 + end) for end in ("up", "down"))
    assert first != second and len(first) == MAX_LENGTH


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(max_size=8), st.integers(1, 3000))
def test_any_line_gives_a_symbol(piece, times):
    template = mask(piece * times)
    assert len(template) <= MAX_LENGTH and bool(template) == bool(piece.strip())


def test_taking_all_digits_as_alike_changes_no_template():
    rng = random.Random(1)
    words = [
        "Mar",
        "Mon,",
        "user",
        "for",
        "from",
        "ed",
        "ms",
        "a",
        "F",
        "=",
        ":",
        ".",
        "/",
        " ",
        " ",
    ]
    for _ in range(3000):
        numbers = [str(rng.randrange(10 ** rng.randrange(1, 7))) for _ in range(5)]
        line = "".join(rng.choices(words + numbers, k=12))
        assert mask(line) == masks._template(line)
