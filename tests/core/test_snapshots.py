"""Changed settings, damaged snapshots and limits."""

import numpy as np
import pytest

from streamphi import Learner, ModelSettings
from streamphi.core.kit.packing import Section, pack, values_of, version_of
from streamphi.core.symbols.engine import pruning, slot_tables, trie, weights
from streamphi.core.symbols.engine.contexts import context_of, counts_of
from streamphi.core.symbols.selection.naming import digest
from streamphi.core.values import DamagedSnapshot, NewerFormat, WouldLose
from tests import naive, sources

SYMBOLS = sources.alarm_timer(3000, seed=0)[0]
SOON = {"name": "soon", "symbols": ["alarm"], "within": "1m"}


@pytest.fixture(scope="module")
def snapshot():
    learner = Learner(targets=[SOON])
    learner.learn_many(SYMBOLS, keys=[n // 1000 for n in range(3000)], times=range(0, 30_000, 10))
    return learner.snapshot()


@pytest.mark.parametrize(
    "change",
    [
        *({"max_depth": 2}, {"max_depth": 40}, {"penalty": "bic"}, {"criterion": "icost"}),
        *({"forget": 500}, {"time": "event"}, {"horizon": 3}, {"max_symbols": 4}),
        *({"candidates": ["trees"]}, {"predictor": "active"}),
        {"targets": [SOON | {"name": "renamed", "within": "60s"}]},
    ],
    ids=str,
)
def test_most_changes_of_settings_keep_what_was_learnt(snapshot, change):
    learner = Learner.restore(snapshot, ModelSettings(**{"targets": [SOON]} | change))
    assert learner.report().name.startswith("since") == ("candidates" not in change)
    more, _ = sources.alarm_timer(3000, seed=1)
    assert learner.learn_many(more, keys=[0] * 3000, times=range(30_000, 60_000, 10)).mean() < 2
    assert learner.seq == 6000
    assert learner.target_scores()[0].questions > 5000


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"targets": []}, "the target soon"),
        ({"targets": [], "mode": "control", "actions": ["a"]}, "predict mode"),
        ({"max_keys": 1}, "2 keys"),
        ({"max_contexts": 1000}, "max_contexts"),
    ],
)
def test_the_others_say_what_would_be_lost(snapshot, change, named):
    settings = ModelSettings(**{"targets": [SOON]} | change)
    with pytest.raises(WouldLose, match=named):
        Learner.restore(snapshot, settings)
    assert Learner.restore(snapshot, settings, accept_loss=True).predict().novel > 0


def test_an_absent_stage_starts_fresh_and_any_other_missing_or_cut_section_is_refused(snapshot):
    fresh = {"alerts", *(stage.section for stage in Learner()._pipeline.stages)}
    for name in snapshot:
        rest = {other: kept for other, kept in snapshot.items() if other != name}
        if name in fresh:
            learner = Learner.restore(rest)
            learner.learn_many(SYMBOLS[:99], keys=[0, 1, 2] * 33, times=range(30_000, 30_990, 10))
            assert learner.seq == 3099
        else:
            with pytest.raises(DamagedSnapshot):
                Learner.restore(rest)
    for name, body in snapshot.items():
        with pytest.raises(DamagedSnapshot):
            Learner.restore(snapshot | {name: body[:-1] or b"x"})


def repacked(snapshot, name, change, later=0):
    """The snapshot, after `change(values, columns)` has edited one section."""
    version = version_of(snapshot[name])
    section = Section(snapshot, name, version)
    values = section.values(object)
    columns = {column: items.copy() for column, items in section._columns.items()}
    change(values, columns)
    return snapshot | {name: pack(version + later, values, columns)}


@pytest.mark.parametrize("wrong", [(1 << 30) + 30_000, -1000])
@pytest.mark.parametrize(
    ("name", "column"),
    [
        *(("counts", f"nodes.{field}") for field in ("parent", "first", "tail", "family", "kinds")),
        *(("counts", f"cells.{field}") for field in ("node", "symbol", "next")),
        *(("counts", f"head.{field}") for field in ("kind", "marker", "cap")),
        ("blend", "slots"),
        ("blend", "slots.at"),
        ("window", "rows"),
    ],
)
def test_an_index_that_leads_nowhere_is_refused(snapshot, name, column, wrong):
    def change(_, columns):
        columns[column][-1:] = np.array(wrong).astype(columns[column].dtype)

    with pytest.raises(DamagedSnapshot):
        Learner.restore(repacked(snapshot, name, change))


def test_what_a_newer_release_adds_is_refused_as_newer(snapshot):
    sections, settings = snapshot.keys() - {"format"}, values_of(snapshot, "settings", 1, str)
    newer = [
        snapshot | {"format": b"4"},
        snapshot | {"mood": pack(1, None, {})},
        snapshot | {"settings": pack(1, settings.replace("{", '{"mood":1,', 1), {})},
        repacked(snapshot, "alerts", lambda values, _: values["standing"].append({"mood": 1})),
        repacked(snapshot, "selection", lambda values, _: values["progress"].update(mood=1)),
        repacked(snapshot, "blend", lambda values, _: values["inputs"].__setitem__(0, "mood")),
    ]
    for name in sections:
        newer.append(repacked(snapshot, name, lambda *_: None, later=1))
        newer.append(repacked(snapshot, name, lambda _, columns: columns.update(mood=np.ones(2))))
    for name in sections - {"settings", "keys", "counts", "scores"}:  # Their values have no fields.
        newer.append(repacked(snapshot, name, lambda values, _: values.update(mood=1)))
    for each in newer:
        with pytest.raises(NewerFormat):
            Learner.restore(each)


def test_a_missing_column_gets_its_default(snapshot):
    older = repacked(snapshot, "blend", lambda _, columns: columns.pop("head.trusts"))
    assert Learner.restore(snapshot)._model.engine.head["trusts"][-1] != 0.5
    assert Learner.restore(older)._model.engine.head["trusts"][-1] == 0.5


def test_weights_follow_their_inputs_names(snapshot):
    def reverse_and_drop_the_first(values, columns):
        values["inputs"], columns["weights"] = values["inputs"][:0:-1], columns["weights"][:0:-1]

    older = repacked(snapshot, "blend", reverse_and_drop_the_first)
    whole, moved = (Learner.restore(s)._model.engine.state.blend.weights for s in (snapshot, older))
    whole[:, 0, 0, 0], whole[:, 0, 1, 0] = 0, weights.first_weights(len(whole), 0)[:, 0, 1, 0]
    assert (whole == moved).all()


def test_each_input_has_a_name_of_its_own():
    names = weights.input_names(64)
    assert len(set(names)) == 64
    lanes = [names.index(name) for name in ("own", "counts 0", "constant", "heat 0", "extra 0")]
    assert lanes == [weights.OWN, weights.COUNTS, weights.CONSTANT, weights.TIMES, weights.EXTRAS]


def test_every_field_of_the_kernels_records_is_restored():
    learner = Learner(time="event", forget=300)
    keys, sides = [n % 3 for n in range(500)], [{"x": n % 2} for n in range(500)]
    learner.learn_many(SYMBOLS[:500], keys=keys, sides=sides, times=range(0, 5000, 10))
    old, new = (each._model.engine.state for each in (learner, Learner.restore(learner.snapshot())))
    for s in (old, new):
        s.head["room"] = s.head["long_room"] = s.symbols["probability"] = 0  # Worked out anew.
    for name in ("head", "scores", "held", "keys", "symbols", "histories"):
        assert np.array_equal(getattr(old, name), getattr(new, name))
    for before, after, used in zip(old.trie[1:4], new.trie[1:4], old.trie.used, strict=True):
        assert np.array_equal(before[:used], after[:used])
    assert all(map(np.array_equal, old.blend[2:], new.blend[2:]))
    assert all(map(np.array_equal, *map(slot_tables.spelt_out, (old.blend, new.blend))))


def test_map_names_are_those_of_the_first_release():
    assert digest((1, (2, -3), (), -(1 << 62), -5)) == 12990423355145836218


def symbol_contexts(forest):
    nodes = np.flatnonzero(forest.nodes["family"][: forest.used[0]] == trie.ROOT).tolist()
    return {context_of(forest, node): row for node, row in counts_of(forest, nodes).items()}


def test_pruning_keeps_the_most_used_contexts_with_their_exact_counts():
    learner = Learner(max_depth=6)
    learner.learn_many(SYMBOLS)
    codes = [[*dict.fromkeys(SYMBOLS)].index(symbol) + 1 for symbol in SYMBOLS]
    exact = {tuple(c or 0 for c in k): v for k, v in naive.context_counts(codes, 6).items()}
    smaller = pruning.pruned(learner._model.engine.state.trie, 500, 5000)
    kept = symbol_contexts(smaller)
    assert 400 < smaller.used[0] <= 500
    assert kept == {context: exact[context] for context in kept}
    dropped = max(row.total() for context, row in exact.items() if context not in kept)
    assert dropped <= min(sum(row.values()) for row in kept.values())


def test_the_fullest_slots_are_kept():
    learner = Learner()
    learner.learn_many(SYMBOLS)
    _, table = slot_tables.spelt_out(learner._model.engine.state.blend)
    fills = sorted(np.count_nonzero(table[:, :14], axis=1).tolist())
    kept = slot_tables.fullest(table, 2000)
    assert sorted(np.count_nonzero(kept[:, :14], axis=1).tolist()) == fills[-2000:]


@pytest.mark.slow
def test_limits_hold_and_learning_goes_on():
    learner, sizes = Learner(max_contexts=2000, max_symbols=50), []
    for seed in range(6):
        learner.learn_many(sources.noise(80, 10_000, seed))
        sizes.append(learner.memory_bytes)
        assert learner.totals().contexts <= 2100
    assert max(sizes[3:]) <= 1.1 * max(sizes[:3])
    assert learner.totals().symbols <= 50 and learner.totals().overflowed > 0
    assert learner.learn_many(["s1", "s2", "s3"] * 1000)[-100:].mean() < 0.1


def test_side_fields_past_the_limit_are_counted():
    learner = Learner(max_side_fields=2)
    learner.learn_one("a", side={"x": 1, "y": 1, "z": 1})
    assert learner.totals().side_overflowed == 1
