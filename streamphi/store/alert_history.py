"""The history of alerts: every question that can be put to it. None of them loads a stream.

Each question is one statement with one row for an answer, since a thread queues for the GIL again
at every row. Each kind is read from an index in the order of time, so a page costs the same
however long the history is.
"""

import math
from typing import Any, NamedTuple, get_args

import msgspec
from msgspec.structs import asdict

from streamphi.core.values import Alert, AlertKind
from streamphi.store.catalogue import Catalogue
from streamphi.stream.entries import Filed, Page

KINDS: tuple[str, ...] = get_args(AlertKind)
_CURSOR = "#"  # Before a row's number, as a page's `more`. No alert's id begins so.
_STREAM = "(SELECT id FROM streams WHERE name = :stream)"
_FILED = """
    SELECT json_group_array(json_array(
        alerts.id, filed, name, standing, muted, cleared, came_true, acknowledged, note, normal,
        json(body)
    ))
    FROM ({}) AS chosen CROSS JOIN alerts ON alerts.id = chosen.id
    CROSS JOIN streams ON streams.id = alerts.stream
    LEFT JOIN labels ON labels.stream = alerts.stream
        AND signature = json_extract(body, '$[0].signature')
"""


class Search(NamedTuple):
    """The wanted alerts. None is any. `before` is a time, an alert's id or a page's `more`."""

    stream: str | None = None
    kind: str | None = None
    key: str | None = None
    since: float | None = None
    before: float | str | None = None
    limit: int = 100


class Row(NamedTuple):
    """An alert with its number in the history, and the wall clock's time when it was raised.

    For one that a mute held back and then released, that is the time of the release.
    """

    number: int
    filed: float
    alert: Filed


class _Stored(msgspec.Struct, array_like=True):
    number: int
    filed: float
    stream: str
    standing: int
    muted: int
    cleared: float | None
    came_true: int | None
    acknowledged: float | None
    note: str | None
    normal: int | None
    body: tuple[Alert, list[str] | None]

    def row(self) -> Row:
        alert, trail = self.body
        alert.stream = self.stream
        alert.came_true = None if self.came_true is None else bool(self.came_true)
        filed = Filed(
            **asdict(alert),
            standing=bool(self.standing),
            acknowledged=self.acknowledged is not None,
            muted=bool(self.muted),
            cleared_time=self.cleared,
            acknowledged_time=self.acknowledged,
            note=self.note,
            label=None if self.normal is None else "normal" if self.normal else "abnormal",
            trail=trail,
        )
        return Row(self.number, self.filed, filed)


class UnknownAlert(ValueError):
    """The history has no alert with the id that was given."""


class AlertHistory:
    """Threads may share it. Raises `StoreError`."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def page(self, search: Search) -> Page:
        """Raises `UnknownAlert`."""
        values = search._asdict() | {"since": -math.inf if search.since is None else search.since}
        values["before"], values["number"] = self._place(search)
        where = "time >= :since AND time <= :before AND (time < :before OR id < :number)"
        if search.stream is not None:
            where += f" AND stream = {_STREAM}"
        order = "ORDER BY time DESC, id DESC LIMIT :limit + 1"
        if search.key is None:
            index = "alerts_by_kind" if search.stream is None else "alerts_by_stream"
            parts = [f"kind = '{kind}'" for kind in KINDS if search.kind in (None, kind)]
        else:
            index, parts = "alerts_by_key", ["key = :key AND kind = coalesce(:kind, kind)"]
        select = f"SELECT id, time FROM alerts INDEXED BY {index} WHERE {where}"
        merged = " UNION ALL ".join(f"SELECT * FROM ({select} AND {p} {order})" for p in parts)
        rows = self._rows(f"{merged} {order}", values) if parts else []
        rows.sort(key=lambda row: (row.alert.time, row.number), reverse=True)
        more = f"{_CURSOR}{rows[-2].number}" if len(rows) > search.limit else None
        return Page([row.alert for row in rows[: search.limit]], more)

    def _place(self, search: Search) -> tuple[float, int]:
        """The time and the number before which a page begins."""
        before = search.before
        if not isinstance(before, str):
            return math.inf if before is None else before, 0
        number = before[1:] if before.startswith(_CURSOR) else self.number(search.stream, before)
        found = self._catalogue.rows("SELECT time, id FROM alerts WHERE id = ?", number)
        return found[0] if found else (-math.inf, 0)  # It has expired, and so have the older ones.

    def number(self, stream: str | None, alert_id: str) -> int:
        """The row of the stream's latest alert with this id. Raises `UnknownAlert`."""
        query = f"SELECT max(id) FROM alerts WHERE stream = {_STREAM} AND alert_id = :alert_id"
        number: int | None = self._one(query, {"stream": stream, "alert_id": alert_id})
        if number is None:
            raise UnknownAlert("the stream's history has no alert with that alert_id")
        return number

    def rows(self, numbers: list[int]) -> list[Row]:
        chosen = msgspec.json.encode(numbers).decode()
        return self._rows("SELECT value AS id FROM json_each(:chosen)", {"chosen": chosen})

    def kinds(self, stream: str | None) -> list[str]:
        """The kinds of which a stream, or any, has an alert."""
        where = "" if stream is None else f"AND stream = {_STREAM}"
        query = (
            "SELECT json_group_array(value) FROM json_each(:kinds)"
            f" WHERE EXISTS (SELECT 1 FROM alerts WHERE kind = value {where})"
        )
        values = {"stream": stream, "kinds": msgspec.json.encode(KINDS).decode()}
        return msgspec.json.decode(self._one(query, values), type=list[str])

    def keys(self, prefix: str, limit: int) -> list[tuple[str, str]]:
        """Some keys that begin so and have had an alert, each after its stream's name."""
        # Each step seeks the next key, so that one with many alerts costs no more than any other.
        query = """
            WITH RECURSIVE found(key) AS (
                SELECT min(key) FROM alerts WHERE key >= :low AND key < :high
                UNION ALL SELECT (SELECT min(key) FROM alerts WHERE key > found.key AND key < :high)
                FROM found WHERE key IS NOT NULL LIMIT :limit
            )
            SELECT json_group_array(json_array(name, key)) FROM found CROSS JOIN streams
            WHERE id IN (
                SELECT stream FROM alerts WHERE key = found.key ORDER BY time DESC LIMIT 100
            )
        """
        values = {"low": prefix, "high": prefix + "\U0010ffff", "limit": limit}
        return msgspec.json.decode(self._one(query, values), type=list[tuple[str, str]])[:limit]

    def standing(self) -> list[int]:
        """The rows of the alerts that stand and are not muted."""
        query = "SELECT json_group_array(id) FROM alerts WHERE standing AND NOT muted"
        return msgspec.json.decode(self._one(query, {}), type=list[int])

    def acknowledged(self, stream: str) -> dict[str, str | None]:
        """The ids of a stream's standing alerts that were acknowledged, each with any note."""
        query = (
            "SELECT json_group_object(alert_id, note) FROM alerts INDEXED BY alerts_standing"
            f" WHERE standing AND stream = {_STREAM} AND acknowledged IS NOT NULL"
        )
        return msgspec.json.decode(self._one(query, {"stream": stream}), type=dict[str, str | None])

    def lately(self, kind: str, since: float, limit: int) -> list[int]:
        """The rows of a kind's latest alerts that were published after a wall clock's time."""
        query = (
            "SELECT json_group_array(id) FROM (SELECT id, filed, muted FROM alerts"
            " WHERE kind = :kind ORDER BY time DESC LIMIT :limit)"
            " WHERE filed > :since AND NOT muted"
        )
        values = {"kind": kind, "since": since, "limit": limit}
        return msgspec.json.decode(self._one(query, values), type=list[int])

    def oldest_time(self) -> float:
        """When the first alert that may expire was raised, by the wall clock, or infinity."""
        query = "SELECT (SELECT filed FROM alerts WHERE NOT standing ORDER BY id LIMIT 1)"
        filed: float | None = self._one(query, {})
        return math.inf if filed is None else filed

    def size_bytes(self) -> int:
        """About how much of the disk it takes."""
        return int(self._one("SELECT bytes FROM history", {}))

    def _rows(self, chosen: str, values: dict[str, Any]) -> list[Row]:
        found = self._one(_FILED.format(chosen), values)
        return [each.row() for each in msgspec.json.decode(found, type=list[_Stored])]

    def _one(self, query: str, values: dict[str, Any]) -> Any:
        return self._catalogue.named_rows(query, values)[0][0]
