"""A whole learner as a snapshot, and what a change of settings would lose of one."""

import re
from functools import lru_cache

from pydantic import ValidationError

from streamphi.core.control.controller import Controller
from streamphi.core.kit.packing import newer
from streamphi.core.migrations import format1
from streamphi.core.options import ModelSettings
from streamphi.core.symbols.engine.sections import contexts_in
from streamphi.core.symbols.model import SymbolModel
from streamphi.core.timeline.timeline import Timeline
from streamphi.core.values import DamagedSnapshot, NewerFormat, Snapshot, WouldLose

FORMAT = b"2"


def save(timeline: Timeline) -> Snapshot:
    return {
        "format": FORMAT,
        "settings": timeline.settings.model_dump_json().encode(),
        **timeline.snapshot(),
        **timeline.model.snapshot(),
    }


def load(snapshot: Snapshot, settings: ModelSettings | None, accept_loss: bool) -> Timeline:
    try:
        if (version := int(snapshot["format"])) > int(FORMAT):
            raise newer(f"it has format {version}")
        old = _settings(snapshot["settings"])
        if version == 1:
            snapshot = format1.migrate(snapshot, old)
        new = settings or old
        kind = Controller if new.mode == "control" else SymbolModel
        if new.mode == old.mode:
            losses = _limits_passed(snapshot, old, new)
            timeline = Timeline(new, kind(new, snapshot), snapshot)
        else:
            losses = [f"all that was learnt in {old.mode} mode"]
            timeline = Timeline(new, kind(new))
    except (DamagedSnapshot, NewerFormat):
        raise
    except (LookupError, ValueError) as error:
        raise DamagedSnapshot(f"the snapshot can't be read: {error!r:.200}") from error
    losses += timeline.losses
    if losses and not accept_loss:
        raise WouldLose(f"the new settings would lose {' and '.join(losses)}")
    return timeline


@lru_cache(maxsize=64)
def _settings(text: bytes) -> ModelSettings:
    """Thousands of streams have the same few settings, which can't change and so are shared."""
    try:
        return ModelSettings.model_validate_json(text)
    except ValidationError as error:
        if unknown := re.search(r"unknown setting \w+", str(error)):
            raise newer(unknown[0]) from error
        raise


def _limits_passed(snapshot: Snapshot, old: ModelSettings, new: ModelSettings) -> list[str]:
    losses = []
    if new.mode == "predict" and new.max_contexts < old.max_contexts:
        held = contexts_in(snapshot)
        if held > new.max_contexts:
            losses.append(f"the less used of {held:,} contexts, past max_contexts")
    gone = [machine.name for machine in old.machines if machine not in new.machines]
    return losses + [f"the counts of the machine {name}" for name in gone]
