"""When what was flagged becomes the new normal.

A release takes the place of what was normal, and an incident runs beside it. So a difference is
admitted soon if most sessions have it, or if the kind that it differs from has stopped coming.
Otherwise it takes very many sessions, unless the stream was too young to have shown it before.
"""

import math

from msgspec import Struct

from streamphi.core.sessions.kinds import COMMON, Kind
from streamphi.core.sessions.signals import Reason

RECENT = 64  # Sessions. A change to every session reaches `MAJORITY` in 59, and a burst doesn't.
MAJORITY = 0.6
FLOOD = 0.9  # A signal that flags this share, for ever new reasons, says nothing any longer.
REPLACED = 60  # So many sessions differ from a kind, and so many of it should have come but didn't.
LASTING, LASTING_SHARE = 1000, 0.02  # By then everyone knows, and can label it abnormal.
LEAST_REPEATS = 4  # Fewer give no rate.
UNLUCKY = 3.0  # What is expected more often than this is missed less than one time in twenty.
SURELY_COMMON = 0.05
MOST_SUSPECTS = 2048


def common_share(differences: int) -> float:
    """The share from which an oddity is no longer rare. Each further difference doubles it."""
    return min(COMMON * 2.0 ** min(differences - 1, 8), SURELY_COMMON)


class Suspect(Struct, array_like=True):
    """The flagged sessions with one reason. `first` and `last` number them among all."""

    first: int
    last: int
    sessions: int = 0
    share: float = 0.0  # Of the `RECENT` sessions, as of `last`.
    run: int = 0  # How many since the nearest kind last came.
    admitted: bool = False
    released: bool = False  # It was admitted for having replaced what was normal.

    def note(self, number: int, nearest: Kind | None) -> None:
        self.run = self.run + 1 if nearest and nearest.last < self.last else 1
        self.share = self.share * (1 - 1 / RECENT) ** (number - self.last) + 1 / RECENT
        self.sessions, self.last = self.sessions + 1, number

    @property
    def rate(self) -> float:
        return (self.sessions - 1) / max(self.last - self.first, 1)

    def replaces(self, nearest: Kind | None) -> bool:
        if nearest and self.run >= REPLACED:
            share = nearest.sessions / max(nearest.last, 1)
            if (self.last - nearest.last) * share >= REPLACED:
                return True
        return self.share >= MAJORITY

    @property
    def lasts(self) -> bool:
        return self.sessions >= LASTING and self.rate >= LASTING_SHARE

    def was_there_all_along(self, least_share: float) -> bool:
        """Whether it has that share, and the sessions before its first could have missed it."""
        surely = self.sessions - math.sqrt(self.sessions)
        repeats = self.sessions >= LEAST_REPEATS and surely >= least_share * self.last
        return repeats and self.rate * self.first < UNLUCKY


class Suspects:
    """`admitted` holds the reasons that no longer count against a session."""

    BYTES = 350  # Of each, by tracemalloc, roughly.

    def __init__(self, saved: list[tuple[Reason, Suspect]]) -> None:
        self._keep(saved)

    def _keep(self, pairs: list[tuple[Reason, Suspect]]) -> None:
        self.all = dict(pairs)
        self.admitted = {reason: each for reason, each in pairs if each.admitted}

    def note(self, reason: Reason, number: int, nearest: Kind | None) -> Suspect:
        if reason not in self.all and len(self.all) >= MOST_SUSPECTS:
            self.shrink()
        suspect = self.all.setdefault(reason, Suspect(number, number))
        suspect.note(number, nearest)
        return suspect

    def admit(self, reason: Reason, suspect: Suspect) -> None:
        suspect.admitted = True
        self.all[reason] = self.admitted[reason] = suspect

    def lapse(self, before: int) -> None:
        """An admission that no session has needed since `before` has done its work."""
        self._keep([(r, s) for r, s in self.all.items() if s.last >= before or not s.admitted])

    def shrink(self) -> None:
        ranked = sorted(self.all.items(), key=lambda pair: (pair[1].sessions, pair[1].last))
        self._keep(ranked[len(ranked) // 2 :])
