"""The account of how files were read: what was left out, and what the user should know."""

from collections import Counter
from collections.abc import Sequence

from streamphi.reports.result import ROUTINE
from streamphi.wire import skips

FILE_LINES = 2**40
"""A line is known by one number: its own, plus this for each file before its file."""

REASONS = skips.REASONS | {
    "undecodable": "not UTF-8 text: --encoding names another encoding",
    "empty": "no symbol: its cell or value is empty",
    "no_reading": "neither a symbol nor a reading: their cells are empty",
    "bad_row": "more cells than the header has columns (a separator without quotes?)",
    "too_many_values": "too many lists and objects on one line, or side values in one event",
    "no_match": "the regex doesn't match the line",
    "continued": "a further line of the record before it: --format lines reads each on its own",
    "header": "the header again",
    "footer": "a total or a note below the table",
    "other_stream": "an event of another stream",
    "too_many_streams": "an event of a stream past those that fit: --stream names one",
    "not_a_message": 'not a recorded message, which needs a "topic", and a "payload" '
    'or a valid "payload_hex"',
}


class Account:
    """The skips, notes and warnings of the `files` of one history."""

    def __init__(self, files: Sequence[str]) -> None:
        self.files = files
        self.skipped: Counter[str] = Counter()
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.reasons = dict(REASONS)
        self.renamed: dict[str, str] = {}  # Reasons that go by another name in these files.
        self.first_skipped: dict[str, int] = {}

    def place(self, line: int) -> str:
        """A line in words, with its file if there are several."""
        file, own = divmod(line, FILE_LINES)
        return f"line {own} of {self.files[file]}" if len(self.files) > 1 else f"line {own}"

    def skip(self, reason: str, line: int) -> None:
        reason = self.renamed.get(reason, reason)
        self.skipped[reason] += 1
        self.first_skipped.setdefault(reason, line)

    def told(self) -> tuple[list[str], list[str]]:
        """The notes and the warnings, each once though several files gave it, with the skips."""
        notes = [*dict.fromkeys(self.notes), *self.skip_lines(routine=True)]
        return notes, [*dict.fromkeys(self.warnings), *self.skip_lines(routine=False)]

    def skip_lines(self, routine: bool) -> list[str]:
        """One sentence for each reason that is, or is not, a routine one."""
        return [
            f"skipped {count:,} (first on {self.place(self.first_skipped[reason])}): "
            f"{self.reasons.get(reason, reason.replace('_', ' '))}"
            for reason, count in self.skipped.most_common()
            if (reason in ROUTINE) == routine
        ]
