"""Which of a stream's events are learnt. `check` asks too, so nothing here needs a learner."""

from streamphi.core.options import ModelSettings
from streamphi.core.values import Events
from streamphi.settings import Limits
from streamphi.stream.ids import RecentIds
from streamphi.stream.records import Heard


def admit(
    events: Events, heard: Heard, ids: RecentIds, model: ModelSettings, limits: Limits
) -> tuple[Events, list[str]]:
    """The events that are allowed and are no duplicates, and a reason for each of the others."""
    skips: list[str] = []
    if model.mode == "control":
        reasons = list(map(model.refusal, events))
        skips += filter(None, reasons)
        events = [event for event, reason in zip(events, reasons, strict=True) if not reason]
    events, dropped = ids.sift(events, heard, limits.id_seconds, limits.ids)
    return events, skips + ["duplicate_id"] * dropped
