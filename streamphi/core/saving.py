"""A whole learner as a snapshot, and what a change of settings would lose of one."""

import re
from functools import lru_cache

from pydantic import ValidationError

from streamphi.core import symbol_model
from streamphi.core.alerts import book
from streamphi.core.control import controller
from streamphi.core.kit.packing import newer, pack, require, values_of
from streamphi.core.migrations import format1, format2
from streamphi.core.options import ModelSettings
from streamphi.core.pipeline import Pipeline
from streamphi.core.rows import keys, sequencer
from streamphi.core.symbols.engine.sections import contexts_in
from streamphi.core.symbols.engine.state import MISSING
from streamphi.core.values import DamagedSnapshot, NewerFormat, Snapshot, WouldLose

FORMAT, SETTINGS_VERSION = 3, 1


def save(pipeline: Pipeline) -> Snapshot:
    settings = pack(SETTINGS_VERSION, pipeline.settings.model_dump_json(), {})
    return {"format": b"%d" % FORMAT, "settings": settings, **pipeline.snapshot()}


def load(snapshot: Snapshot, settings: ModelSettings | None, accept_loss: bool) -> Pipeline:
    try:
        snapshot, old = _migrated(snapshot)
        pipeline = _pipeline(snapshot, old, settings or old)
    except (DamagedSnapshot, NewerFormat):
        raise
    except (LookupError, ValueError) as error:
        raise DamagedSnapshot(f"the snapshot can't be read: {error!r:.200}") from error
    if pipeline.losses and not accept_loss:
        raise WouldLose(f"the new settings would lose {' and '.join(pipeline.losses)}")
    return pipeline


def _migrated(snapshot: Snapshot) -> tuple[Snapshot, ModelSettings]:
    """The snapshot in today's format, and its settings."""
    if (version := int(snapshot["format"])) > FORMAT:
        raise newer(f"it has format {version}")
    if version == FORMAT:
        return snapshot, _settings(values_of(snapshot, "settings", SETTINGS_VERSION, str))
    settings = _settings(snapshot["settings"].decode())
    if version == 1:
        snapshot = format1.migrate(snapshot, settings)
    return format2.migrate(snapshot, settings), settings


def _pipeline(snapshot: Snapshot, old: ModelSettings, new: ModelSettings) -> Pipeline:
    # Slots tie the model to these two, so neither can start fresh by itself, as a stage can.
    require(sequencer.SECTION in snapshot and keys.SECTION in snapshot, "sections")
    kind = controller.Controller if new.mode == "control" else symbol_model.SymbolModel
    if new.mode == old.mode:
        pipeline = Pipeline(new, kind(new, snapshot), snapshot)
        pipeline.losses[:0] = _limits_passed(snapshot, old, pipeline)
    else:  # Only the book is kept, so that it clears its alerts.
        kept = {name: body for name, body in snapshot.items() if name == book.SECTION}
        pipeline = Pipeline(new, kind(new, {}), kept)
        pipeline.losses.append(f"all that was learnt in {old.mode} mode")
    own = controller.SECTIONS if old.mode == "control" else symbol_model.SECTIONS
    for name in snapshot.keys() - {"format", "settings", *own, *pipeline.sections()}:
        raise newer(f"it has the section {name}")
    return pipeline


@lru_cache(maxsize=64)
def _settings(text: str) -> ModelSettings:
    """Thousands of streams have the same few settings, which can't change and so are shared."""
    try:
        return ModelSettings.model_validate_json(text)
    except ValidationError as error:
        if unknown := re.search(r"unknown setting \w+", str(error)):
            raise newer(unknown[0]) from error
        raise


def _limits_passed(snapshot: Snapshot, old: ModelSettings, pipeline: Pipeline) -> list[str]:
    new, learnt, losses = pipeline.settings, pipeline.model, []
    if isinstance(learnt, symbol_model.SymbolModel):
        if (
            new.max_contexts < old.max_contexts
            and (held := contexts_in(snapshot)) > new.max_contexts
        ):
            losses.append(f"the less used of {held:,} contexts, past max_contexts")
        fields = (len(values.codes) - MISSING for _, values in learnt.columns.fields.values())
        texts = max(len(learnt.alphabet.codes), 0, *fields)
    else:
        assert isinstance(learnt, controller.Controller)
        texts = len(learnt.observations.codes)
    if new.max_symbols < min(old.max_symbols, texts):
        losses.append(f"the less used of {texts:,} symbols or side values, past max_symbols")
    gone = [machine.name for machine in old.machines if machine not in new.machines]
    return losses + [f"the counts of the machine {name}" for name in gone]
