"""Compiles every kernel, or loads it from the cache, so that none does so in mid-stream."""

from functools import cache

import numpy as np

from streamphi.core.learner import Learner
from streamphi.core.options import ModelSettings
from streamphi.core.symbols.engine.alphabet import Alphabet
from streamphi.core.symbols.engine.arrays import Engine
from streamphi.core.symbols.engine.columns import Columns
from streamphi.core.symbols.engine.contexts import counted
from streamphi.core.symbols.engine.counting import MOMENT, Window
from streamphi.core.symbols.growing.search import Search
from streamphi.core.symbols.growing.text import text_of
from streamphi.core.symbols.selection.selector import Progress, Selector
from streamphi.core.waits import shaping
from streamphi.core.waits.curve import Curve
from streamphi.core.waits.state import NEXT

# Two groups take turns, so a merged machine wins. That calls on the last kernels of selection.
_SYMBOLS = [["abcd", "wxyz"][n % 2][pow(n, 77, 10_007) % 4] for n in range(1000)]


@cache
def warm_up() -> None:
    """Takes about a minute the first time on a machine, and after that about a second."""
    Learner(targets=[{"name": "a", "symbols": ["a"], "within": 1}]).learn_one("a")
    soon = {"name": "soon", "symbols": ["a"], "within": "1s"}
    waiting = Learner(time="event", targets=[soon, {"name": "late", "late_after": "1s"}])
    waiting.learn_one("a")  # Without a time, so that its key is moved when one comes.
    waiting.learn_one("a", time=0)
    waiting.shrink()
    learner = Learner()
    learner.learn_many(_SYMBOLS)
    learner.select()  # Which grows a machine.
    learner.report()
    Learner().learn_one("a", side=dict.fromkeys("abcde", 1))  # The fifth field is on trial.
    hidden = Learner(criterion="icost")
    hidden.learn_many("ab" * 10, sides=[{"x": 0}] * 20)
    hidden.predict()
    _control()
    _readings()


def warm_up_half() -> None:
    """About half of that work, which leaves out the event kernel that `warm_up` begins with.

    So a second process that runs this fills the cache before the first needs it.
    """
    Curve(shaping.new(NEXT, True, (), False))
    _control()
    _readings()
    engine, alphabet = Engine(ModelSettings()), Alphabet(len(_SYMBOLS))
    codes = np.array([*map(alphabet.code, _SYMBOLS)], np.uint16)
    window, s = Window(np.resize(codes, (1024, 1)), np.ones(1024, MOMENT)), engine.state
    engine.state = s._replace(trie=counted(s.trie, s.lenses, window, len(codes), codes))
    engine.head["symbols"] = len(alphabet.codes)
    Selector(Columns(engine), alphabet, Progress()).select()
    Search(text_of(codes, np.ones(len(codes))), len(alphabet.names), "sparse_bic").look_harder()


def _control() -> None:
    Learner(mode="control", actions=["a"]).learn_one("o", time=0, action="a", reward=0)


def _readings() -> None:
    Learner().learn_one(None, readings={"a": 0})
