"""Compiles every kernel, or loads it from the cache, so that none does so in mid-stream."""

from functools import cache

from streamphi.core.learner import Learner
from streamphi.core.waits import shaping
from streamphi.core.waits.curve import Curve
from streamphi.core.waits.state import NEXT

# Two groups take turns, so a merged machine wins. That calls on the last kernels of selection.
_SYMBOLS = [["abcd", "wxyz"][n % 2][pow(n, 77, 10_007) % 4] for n in range(1000)]


@cache
def warm_up() -> None:
    """Takes half a minute or more the first time on a machine, and after that about a second."""
    _maps()
    _targets()
    warm_up_half()


def warm_up_half() -> None:
    """About half of that work. It leaves out the event kernel, which `warm_up` begins with.

    A second process that runs this fills the cache in the order in which the first needs it.
    """
    Learner(mode="control", actions=["a"]).learn_one("o", time=0, action="a", reward=0)
    Curve(shaping.new(NEXT, True, (), False))
    Learner().learn_one(None, readings={"a": 0})


def _maps() -> None:
    learner = Learner()
    learner.learn_many(_SYMBOLS)
    learner.select()  # Which grows a machine.
    learner.report()
    Learner().learn_one("a", side=dict.fromkeys("abcde", 1))  # The fifth field is on trial.
    hidden = Learner(criterion="icost")
    hidden.learn_many("ab" * 10, sides=[{"x": 0}] * 20)
    hidden.predict()


def _targets() -> None:
    Learner(targets=[{"name": "a", "symbols": ["a"], "within": 1}]).learn_one("a")
    soon = {"name": "soon", "symbols": ["a"], "within": "1s"}
    waiting = Learner(time="event", targets=[soon, {"name": "late", "late_after": "1s"}])
    waiting.learn_one("a")  # Without a time, so that its key is moved when one comes.
    waiting.learn_one("a", time=0)
    waiting.shrink()
