"""Says what a map's states stand for, and gives each a name."""

import json
from collections import defaultdict
from collections.abc import Callable
from itertools import cycle

from streamphi.core.map_report import (
    AtStart,
    Context,
    Item,
    Learnt,
    Meaning,
    Merged,
    Named,
    Run,
    Since,
)
from streamphi.core.symbols.engine.alphabet import UNSEEN_TEXT
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.symbols.engine.learnt_machine import LearntMachine
from streamphi.core.symbols.engine.trie import START
from streamphi.core.symbols.selection import maps
from streamphi.core.symbols.selection.maps import Map, State

Decoder = Callable[[int, int], Item]  # From a column and a code to what the code stands for.
_NAMED_MEMBERS = 2  # Of a merged state. More would make a name too long for a prediction.
_OWN_WORDS = ("", "(start)", "(any)", "|")  # What names say besides symbols.


class StateNames:
    """For the states of one map that have parameters of their own. No two have the same name.

    A text that could be read as something else stands in quotes, as in JSON.
    """

    def __init__(self, phi: Map, decode: Decoder, learnt: LearntMachine | None = None) -> None:
        self.phi, self._decode, self.learnt = phi, decode, learnt
        self._known: dict[tuple[int, int], tuple[Item | None, str]] = {}
        self._merged: dict[State, list[State]] = defaultdict(list)
        for leaf, source in getattr(phi, "merged", {}).items():
            self._merged[source].append(leaf)

    def symbol(self, code: int) -> str:
        return self._decode(0, code).value

    def meaning(self, state: State) -> Meaning:
        match phi := self.phi:
            case maps.Tree() if phi.merged:
                return Merged([self._items(member) for member in self._members(state)])
            case maps.Tree():
                return Context(self._items(state))
            case maps.Table() if self.learnt:
                return Learnt(self.learnt.states[state[0]].way)
            case maps.Table():
                return Named(self._decode(phi.column, state[0]).value)
            case maps.Since() if state != phi.start:
                return Since(self.symbol(phi.marker), state[0], state[0] == phi.cap)
            case maps.Run() if state[0] != START:
                return Run(self.symbol(state[0]), state[1], state[1] == phi.cap)
        return AtStart()

    def name(self, state: State) -> str:
        if not state:
            return "(any)"
        if isinstance(self.phi, maps.Tree):
            if state not in self._merged:
                return self._words(state)
            members = self._members(state)
            more = len(members) - _NAMED_MEMBERS
            return " | ".join(
                [*map(self._words, members[:_NAMED_MEMBERS]), *[f"+{more}"] * (more > 0)]
            )
        if isinstance(self.phi, maps.Table):
            if self.learnt:
                return self.learnt.states[state[0]].name
            return self._word(self.phi.column, state[0])
        match self.meaning(state):
            case Since(marker, events, or_more):
                return f"{events}{'+' * or_more} since {marker}"
            case Run(_, length, or_more):
                return f"{self._word(0, state[0])} x{length}{'+' * or_more}"
        return "(start)"

    def _members(self, state: State) -> list[State]:
        """The shortest first, and last those that reach back to the start."""
        return sorted(self._merged.get(state, [state]), key=lambda leaf: (START in leaf, len(leaf)))

    def _items(self, context: State) -> list[Item | None]:
        return [item for item, _ in self._tokens(context)]

    def _words(self, context: State) -> str:
        return " ".join([word for _, word in self._tokens(context)])

    def _tokens(self, context: State) -> list[tuple[Item | None, str]]:
        """Oldest first, what each token stands for and its word. Many contexts share a few."""
        pairs, known = zip(cycle(self.phi.columns), context), self._known.get
        return [known(pair) or self._token(*pair) for pair in pairs][::-1]

    def _token(self, column: int, code: int) -> tuple[Item | None, str]:
        item = None if code == START else self._decode(column, code)
        token = self._known[column, code] = item, self._word(column, code, listed=True)
        return token

    def _word(self, column: int, code: int, listed: bool = False) -> str:
        """`listed` is for a text among others, where a space parts one from the next."""
        if code == START:
            return "(start)"
        item = self._decode(column, code)
        if item.compared:
            return f"({item.text})"
        text = item.text
        unclear = (
            text in _OWN_WORDS
            or text.startswith('"')
            or (text.endswith(UNSEEN_TEXT) and code != UNSEEN)
            or (listed and text.split() != [text])
        )
        return json.dumps(text, ensure_ascii=False) if unclear else text
