"""Maps as machines with a transition function (Section 4), apart from any counts.

A state is a tuple of codes, and an event a row with one code per column. Dropping a state's last
item gives a coarser state, down to `()`, which knows nothing; forecasts back off along that line.
`source(state)` is the state whose parameters it uses: closing a tree adds states that share them.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, groupby

from msgspec import Struct

from streamphi.core.symbols.engine.counting import AT_START
from streamphi.core.symbols.engine.trie import START

State = tuple[int, ...]
Row = Sequence[int]
History = Sequence[Sequence[int]]  # By column, newest first.


class Tree(Struct, tag="tree", dict=True):
    """A suffix tree over `columns`. Contexts are newest token first.

    With `merged`, each listed leaf uses the parameters of the one that it names.

    >>> tree = Tree(columns=(0,), inner=[(), (2,), (2, 1)])
    >>> sorted(tree.closed), tree.step((1, 2), [2]), tree.source((1, 2))
    ([(), (1,), (2,), (2, 1)], (2, 1, 2), (1,))
    """

    columns: tuple[int, ...]
    inner: list[State]
    merged: dict[State, State] = {}

    @cached_property
    def _inner(self) -> frozenset[State]:
        return frozenset(self.inner)

    @cached_property
    def closed(self) -> frozenset[State]:
        """The inner contexts of the FSM closure: also each of them without its newest event."""
        return closed_over(self.inner, len(self.columns))

    @property
    def start(self) -> State:
        return (START,) if self.inner else ()

    def step(self, state: State, row: Row) -> State:
        return _leaf((*[row[column] for column in self.columns], *state), self.closed)

    def locate(self, history: History) -> State:
        return _leaf(self._tokens(history), self.closed)

    def source(self, state: State) -> State:
        leaf = _leaf(state, self._inner)
        return self.merged.get(leaf, leaf)

    def source_after(self, history: History) -> State:
        """`source(locate(history))`, without closing the tree."""
        return self.source(self._tokens(history))

    def _tokens(self, history: History) -> State:
        if len(self.columns) == 1:
            return tuple(history[self.columns[0]])
        events = zip(*[history[column] for column in self.columns], strict=True)
        return tuple(chain.from_iterable(events))


def closed_over(contexts: Iterable[State], width: int) -> frozenset[State]:
    """The contexts, and each without its newest event, of `width` tokens, or its oldest token."""
    closed, new = set[State](), set(contexts)
    while new:
        closed |= new
        new = ({context[width:] for context in new} | {context[:-1] for context in new}) - closed
    return frozenset(closed)


def _leaf(tokens: State, inner: frozenset[State]) -> State:
    depth = 0
    while depth < len(tokens) and tokens[:depth] in inner:
        depth += 1
    return tokens[:depth]


class _Machine(Struct):
    def locate(self, history: History) -> State:
        raise NotImplementedError

    def source(self, state: State) -> State:
        return state

    def source_after(self, history: History) -> State:
        return self.locate(history)


class Since(_Machine, tag="since"):
    """Events since `marker`, up to `cap`."""

    marker: int
    cap: int
    columns: tuple[int, ...] = (0,)

    @property
    def start(self) -> State:
        return (AT_START,)

    def step(self, state: State, row: Row) -> State:
        return (0,) if row[0] == self.marker else (min((state or self.start)[0] + 1, self.cap),)

    def locate(self, history: History) -> State:
        if history[0][0] == START:
            return self.start
        return ([*history[0][: self.cap], self.marker].index(self.marker),)


class Run(_Machine, tag="run"):
    """The last symbol, and the length of its run up to `cap`."""

    cap: int
    columns: tuple[int, ...] = (0,)

    @property
    def start(self) -> State:
        return (START, self.cap)

    def step(self, state: State, row: Row) -> State:
        same = len(state) == 2 and state[0] == row[0]
        return (row[0], min(state[1] + 1, self.cap) if same else 1)

    def locate(self, history: History) -> State:
        last, run = next(groupby(history[0][: self.cap]))
        return (last, len(list(run)))


class Table(_Machine, tag="table"):
    """A user's or a learnt machine, whose state is kept in `column`.

    A symbol leads where `moves` says, or else `habits`, or else `otherwise`.
    """

    column: int
    first: int
    moves: dict[int, dict[int, int]]
    otherwise: dict[int, int]
    columns: tuple[int, ...] = (0,)
    habits: dict[int, int] = {}

    @property
    def start(self) -> State:
        return (self.first,)

    def step(self, state: State, row: Row) -> State:
        at = state[0] if state and state[0] in self.moves else self.first
        return (self.moves[at].get(row[0]) or self.habits.get(row[0], self.otherwise[at]),)

    def locate(self, history: History) -> State:
        return (history[self.column][0],)


Map = Tree | Since | Run | Table
