"""Migrates a learner's snapshot from format 1, which held the arrays as they lay in memory.

The layouts here are frozen copies of that release's. The result has version 1 of each section.
"""

from typing import Any

import msgspec
import numpy as np

from streamphi.core.kit.compiling import Array, layout
from streamphi.core.kit.packing import columns_of, pack, require
from streamphi.core.migrations import blend1, lookout1
from streamphi.core.options import ModelSettings
from streamphi.core.symbol_model import SymbolModel
from streamphi.core.values import Snapshot

# fmt: off
_HEAD = layout(
    events="<i8", learnt="<i8", symbols="<i8", slots="<i8", time="<f8", elapsed="<f8",
    heat=("<f8", 3), due="<i8", room=("<i8", 3), slot_room="<i8", frozen="<i8", blending="<i8",
    timed="<i8", unit="<f8", growth="<f8", discount="<f8", kind="<i8", lens="<i8", marker="<i8",
    cap="<i8", trust="<f8", novelty=("<f8", 5), misses=("<f8", 20),
)
_NODE = layout(
    total="<f8", parent="<i4", token="<i4", first="<i4", tail="<i4", label="<i4", mass="<u4",
    cells="<u2", kinds="<u2", family="<u2", depth="u1", split="u1",
)
_CELL = layout(count="<f8", node="<i4", symbol="<i4", next="<i4", weight="<u4")
_KEY = layout(last="<i8", gap="<f8", surprise="<f8", hits="<i8")
_SYMBOL = layout(last="<i8", gap="<i8", probability="<f8", elapsed="<f8", heat=("<f8", 3))
_EXTRA = layout(first="<i4", second="<i4", order="<i4")
_MOMENT = layout(back="<i4", active_bits="<f4", blend_bits="<f4")
_SCORES = layout(
    surprise="<f8", active="<f8", blend="<f8", baseline="<f8", last_symbol="<f8", hits="<i8",
    repeats="<i8", unusual="<i8", calibration=("<f8", (10, 3)), ranks=("<f4", 128), ranked="<f8",
    rate="<f8", floor="<f8", warm_up="<i8",
)
_INPUTS = (
    *(f"order {order}" for order in (0, 1, 2, 3, 4, 6, 12, 24)), "run", "bag", "set", "echo",
    "own", "own after last", "own after other", "own after both",
    *(f"counts {depth}" for depth in range(13)), "active", "base", "constant",
    "heat 0", "heat 1", "heat 2", "age", "gap",
)
# fmt: on
_TABLES = {"head": _HEAD, "nodes": _NODE, "cells": _CELL, "symbols": _SYMBOL, "keys": _KEY}
_COUNTS = {
    "head": "events learnt frozen unit kind marker cap",
    "nodes": "total parent token first tail label cells kinds family depth split",
    "cells": "count node symbol next",
    "symbols": "last",
}
_BLEND = {
    "head": "time elapsed heat timed trust novelty misses",
    "nodes": "mass",
    "cells": "weight",
    "symbols": "gap elapsed heat",
    "keys": "gap hits",
}
_KEPT_SCORES = "surprise active blend baseline last_symbol hits repeats unusual calibration ranks"
_OVERFLOW = "(overflow)"  # The one symbol as which all past `max_symbols` were learnt.


class _Columns(msgspec.Struct):
    lenses: msgspec.Raw
    families: int
    fields: dict[str, tuple[int, list[str], int]]
    machines: msgspec.Raw
    time: int
    ignored: int


class _Model(msgspec.Struct):
    symbols: list[str]
    overflowed: int
    prunes: int
    columns: _Columns
    progress: msgspec.Raw
    outlook: msgspec.Raw


def migrate(old: Snapshot, settings: ModelSettings) -> Snapshot:
    """The snapshot as format 2 would have it. `settings` are the snapshot's own."""
    moments = np.frombuffer(old["moments"], _MOMENT)
    rows = np.frombuffer(old["rows"], "<u2").reshape(len(moments), -1)
    scores = np.frombuffer(old["scores"], _SCORES).reshape(1)
    new = {
        "window": pack(1, {"length": len(rows)}, {"rows": rows, **columns_of("events", moments)}),
        "scores": pack(1, None, columns_of("scores", scores, [*_KEPT_SCORES.split(), "ranked"])),
        **lookout1.migrate(old["lookout"], settings.zone),
    }
    if settings.mode == "control":
        rewards = {"rewards": np.frombuffer(old["rewards"], "<f8")}
        return new | {"control": pack(1, msgspec.Raw(old["model"]), rewards)}
    model = msgspec.msgpack.decode(old["model"], type=_Model)
    new |= _arrays(old, rows.shape[1]) | _names(model)
    if model.overflowed and _OVERFLOW in model.symbols:
        new |= _without_overflow(SymbolModel(settings, new | {"blend": blend1.upgraded(new)}))
    return new


def _names(model: _Model) -> Snapshot:
    fields = {
        name: (column, {"names": names, "overflowed": overflowed})
        for name, (column, names, overflowed) in model.columns.fields.items()
    }
    alphabets = {
        "symbols": {"names": model.symbols, "overflowed": model.overflowed},
        "columns": msgspec.structs.asdict(model.columns) | {"fields": fields},
    }
    selection = {"progress": model.progress, "prunes": model.prunes, "chain": model.outlook}
    return {"alphabets": pack(1, alphabets, {}), "selection": pack(1, selection, {})}


def _arrays(old: Snapshot, width: int) -> Snapshot:
    tables = {name: np.frombuffer(old[name], kind) for name, kind in _TABLES.items()}
    keys = tables["keys"]
    require(len(tables["head"]) == 1, "counts")

    def picked(fields: dict[str, str]) -> dict[str, Array]:
        return {f"{t}.{field}": tables[t][field] for t in fields for field in fields[t].split()}

    histories = np.frombuffer(old["histories"], "<u2").reshape(len(keys), width, -1)
    keyed = {"histories": histories, **picked({"keys": "last surprise"})}
    about, columns = _blend(old)
    return {
        "counts": pack(1, None, {"tails": np.frombuffer(old["tails"], "<u2"), **picked(_COUNTS)}),
        "histories": pack(1, {"length": len(keys)}, keyed),
        "blend": pack(1, about, columns | picked(_BLEND)),
    }


def _blend(old: Snapshot) -> tuple[dict[str, Any], dict[str, Array]]:
    slots = np.frombuffer(old["slots"], "<u2").reshape(-1, 16)
    biases = np.frombuffer(old["biases"], "<f4").reshape(-1, 2)
    extras = np.frombuffer(old["extras"], _EXTRA)
    blocks = -(-(len(_INPUTS) + len(extras)) // 16) if len(extras) else 2
    weights = np.frombuffer(old["weights"], "<f4").reshape(-1, blocks, 2, 16)
    inputs = [*_INPUTS, *(f"extra {number}" for number in range(16 * blocks))][: 16 * blocks]
    filled = np.flatnonzero(slots[:, 0])
    return {"inputs": inputs, "slots": len(slots), "biases": len(biases)}, {
        "slots.at": filled,
        "slots": slots[filled],
        "biases.at": np.arange(len(biases)),
        "biases": biases,
        "weights": weights.transpose(1, 3, 0, 2).reshape(len(inputs), -1, 2),
        **columns_of("extras", extras),
    }


def _without_overflow(model: SymbolModel) -> Snapshot:
    """Nothing is learnt as that symbol now, so its counts would only mislead."""
    model.forget(0, model.alphabet, np.array([model.alphabet.codes[_OVERFLOW]]))
    model.alphabet.room_at = int(model.alphabet.full)  # So room can be made at once.
    model.select()
    return model.snapshot()
