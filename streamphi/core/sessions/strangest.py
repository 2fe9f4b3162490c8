"""Picks the strangest sessions by their scores, on a stream where rules can't tell."""

from bisect import bisect_left, insort
from collections import deque

LEAST, MOST = 50, 4000  # Scores that are ranked. Fewer give no bar, and more take too much room.
PASSES = 2  # Expected among the ranked, so that one freak doesn't set the bar.
LEAD = 0.25  # Of the highest score. While too few are ranked for the rate, a score must lead it.
RISE = 1.1  # A flagged score is ranked as at most so many times the bar, or it would hide the next.
SCORE_BYTES = 48


class Strangest:
    """`recent` has the latest scores. Older ones were given by a model that knew less.

    >>> strangest = Strangest([], rate=0.02)
    >>> [n for n in range(300) if strangest.takes(9.0 if n == 200 else n % 7, learns=True)]
    [200]
    """

    def __init__(self, recent: list[float], rate: float) -> None:
        self._rate, self._room = rate, min(max(int(PASSES / rate), 2 * LEAST), MOST)
        self.recent = deque(recent[-self._room :])
        self._ranked = sorted(self.recent)

    def takes(self, score: float, learns: bool) -> bool:
        """Whether a score is among the highest `rate` of the recent ones."""
        ranked, bar = self._ranked, float("inf")
        allowed = self._rate * (len(ranked) + 1)
        if len(ranked) >= LEAST:
            bar = ranked[-int(allowed)] if allowed >= 1 else ranked[-1] * (1 + LEAD * (1 - allowed))
        if learns:
            self.recent.append(min(score, RISE * bar))
            insort(ranked, self.recent[-1])
            if len(ranked) > self._room:
                del ranked[bisect_left(ranked, self.recent.popleft())]
        return score > bar

    @property
    def memory_bytes(self) -> int:
        return SCORE_BYTES * len(self.recent)
