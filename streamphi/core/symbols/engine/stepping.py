"""The hot kernel: it scores and then learns events, and spells out predictions.

The published prediction mixes the blend and the active map by their posterior weights, with a
fixed share, so it is never much worse than the better of the two.
"""

import math

from streamphi.core.kit.compiling import Array, Item, helper, kernel, widened
from streamphi.core.kit.lanes import LANES, push_lane
from streamphi.core.rows.layout import BLANK, NO_KEY, NO_SYMBOL
from streamphi.core.symbols.engine.active import (
    active_novel,
    active_probability,
    discounted,
    floor_share,
    link,
    state_digest,
)
from streamphi.core.symbols.engine.blend import (
    answering_step,
    begin,
    blend_probability,
    question,
    train,
)
from streamphi.core.symbols.engine.counting import (
    LONG_AGO,
    UNSEEN,
    count_lens,
    count_machines,
    find_machines,
    has_room,
    read_tokens,
)
from streamphi.core.symbols.engine.pending import published_lead, put_off, take_up
from streamphi.core.symbols.engine.published import LEAST_CHANCE, keep, published_chance
from streamphi.core.symbols.engine.rest import count_fading, spell_out_rest, train_rest
from streamphi.core.symbols.engine.scores import add_forecast, is_unusual
from streamphi.core.symbols.engine.slots import name_views, open_views, remember
from streamphi.core.symbols.engine.state import MERGED, MISSING, MOST_KEPT, TREE, State, Told
from streamphi.core.symbols.engine.timing import note_time
from streamphi.core.symbols.engine.trie import (
    ACTIVE,
    ROOT,
    START,
    add,
    child_of,
    count_path,
    extend,
    find_cell,
    walk,
)
from streamphi.core.symbols.engine.trust import age_of, weigh

EXPECTED = 3  # How many of the likeliest symbols an unusual event reports.
DUE, UNUSUAL = 1, 2  # Why the kernel stopped after an event.


@helper
def _take_in(s: State, row: Item, at: int, values: Array) -> None:
    """Make ready for an event: start its key's history if it is new, and fill in its columns.

    A side value stays with its key until it is given again.
    """
    if row.opens:
        key, history = s.keys[row.slot], s.histories[row.slot]
        key.last = key.hits = s.published[row.slot].symbols = 0
        for kept in s.pending[row.slot]:
            kept.symbol = 0
        key.gap = key.surprise = 0.0
        for column in range(len(history)):
            for lag in range(history.shape[1]):
                history[column, lag] = s.histories[BLANK, column, lag]
        s.scratch.work[0].predicted, s.head[0].latest = 0, BLANK
    codes, when, first = s.scratch.row, s.scratch.when, s.head[0].time_column
    codes[0], when[0], when[1] = row.symbol, math.nan, -1.0
    for each in values:
        code, held = each[at], s.histories[row.slot, each[-1], 0]
        stays = code == MISSING and held != START and row.slot != NO_KEY
        codes[each[-1]] = held if stays else code
        if row.symbol == NO_SYMBOL and code != MISSING and held != START:
            s.histories[row.slot, each[-1], 0], s.scratch.work[0].predicted = code, 0
    column = s.head[0].machine_column
    if column:
        state = s.histories[row.slot, column, 0]
        known = state < len(s.moves) and row.symbol < s.moves.shape[1]
        codes[column] = s.moves[state, row.symbol] if known else state
    if first:
        for k in range(4):
            codes[first + k] = MISSING
        if row.minute >= 0:
            when[0], when[1], hour = row.time + row.origin, row.gap, row.minute // 60 % 24
            if row.gap >= 0:
                codes[first] += 1 + int(math.log2(1 + row.gap) / 2)
            codes[first + 1] += 1 + hour
            codes[first + 2] += 1 + hour // 4
            codes[first + 3] += 1 + row.minute // (24 * 60)


@helper
def _look(s: State, history: Array) -> None:
    """Find everything that is known about a history."""
    work = s.scratch.work[0]
    name_views(s, history)
    work.age = age_of(history)
    work.length = read_tokens(s.lenses[0], history, work.tokens)
    work.depth = walk(s.trie, ROOT, work.tokens, work.length, work.path)
    link(s, history)
    open_views(s)
    begin(s, history)


@helper
def _spell_out(s: State) -> float:
    """Give every symbol its probability, once all questions were asked. Returns a new one's."""
    head, work, cells = s.head[0], s.scratch.work[0], s.trie.cells
    trust = head.trusts[work.age] * head.blending
    spell_out_rest(s, trust * work.left)
    for asked in s.scratch.steps[: work.steps]:
        s.symbols[asked.symbol].probability = trust * asked.mass
    for each in s.scratch.links[: work.links]:
        cell = s.trie.nodes[each.node].first
        while cell:
            s.symbols[cells[cell].symbol].probability += (
                (1 - trust) * each.share * discounted(s, cell)
            )
            cell = cells[cell].next
    floor = (1 - trust) * work.active_novel * floor_share(s)
    for symbol in range(1, head.symbols + 1 if floor else 0):
        s.symbols[symbol].probability += floor
    return float(trust * work.left * work.novel + (1 - trust) * active_novel(s))


@helper
def _rank(s: State, ranking: Array) -> float:
    """Fill in the likeliest symbols. Returns the probability of the other known ones."""
    symbols, last, filled = s.head[0].symbols, len(ranking) - 1, 0
    for k in range(len(ranking)):
        ranking[k].code, ranking[k].chance = 0, 0.0
    for symbol in range(1, symbols + 1):
        probability = s.symbols[symbol].probability
        if probability > ranking[last].chance:
            k, filled = filled, min(filled + 1, last)
            while k > 0 and ranking[k - 1].chance < probability:
                ranking[k].code, ranking[k].chance = ranking[k - 1].code, ranking[k - 1].chance
                k -= 1
            ranking[k].code, ranking[k].chance = symbol, probability
    other = 1 - s.scratch.work[0].unknown if symbols > len(ranking) else 0.0
    for k in range(len(ranking)):
        other -= ranking[k].chance
    return float(max(other, 0.0))


@helper
def _tell(s: State, history: Array, other: float, told: Told, at: int) -> None:
    work, symbols, ranked = s.scratch.work[0], s.head[0].symbols, told.ranked[at]
    ranked[0].code, ranked[0].chance = work.state, work.unknown
    ranked[1].code, ranked[1].chance = symbols, other
    for k in range(2, len(ranked)):
        ranked[k] = s.scratch.ranking[k - 2]
    for column in range(len(history)):
        for lag in range(history.shape[1]):
            told.histories[at, column, lag] = history[column, lag]
    if len(told.chances):
        told.chances[at, 0] = work.unknown
        for code in range(1, told.chances.shape[1]):
            told.chances[at, code] = s.symbols[code].probability if code <= symbols else 0.0


@helper
def _baseline(s: State, node: int, symbol: int, above: float) -> float:
    """A plain frequency estimate at one node, smoothed towards `above`."""
    owner, unit = s.trie.nodes[node], s.head[0].unit
    count = s.trie.cells[find_cell(s.trie, node, symbol)].count / unit
    escape = 0.5 + 0.5 * owner.kinds
    return float((count + escape * above) / (owner.total / unit + escape))


@helper
def _score(s: State, row: Item, last: int, chance: float, active: float, naming: float) -> None:
    """Fill in a row's bits, and add them to the scores if its key had a prediction.

    A symbol that was unknown when the prediction was published is as new to its rivals.
    """
    scores, work, symbol = s.scores[0], s.scratch.work[0], widened(row.symbol)
    counted = s.trie.cells[find_cell(s.trie, ROOT, symbol)].count > 0
    frequency = _baseline(s, ROOT, symbol, 0.0 if counted else 1.0)
    after_last = _baseline(s, work.path[1] if work.depth else 0, symbol, frequency)
    row.surprise_bits = row.loss_bits = abs(math.log2(chance)) + naming
    published, waited = s.published[row.slot], s.head[0].latest != row.slot
    if waited and published.symbols:
        row.loss_bits = abs(math.log2(published_chance(published, symbol))) + naming
        if symbol > published.symbols:
            active, frequency = published.rivals_novel[0] + 0.0, published.rivals_novel[1] + 0.0
            after_last = frequency
    row.active_bits = abs(math.log2(active)) + naming
    row.baseline_bits = abs(math.log2(frequency)) + naming
    if waited and not published.symbols:
        row.loss_bits = math.nan
        scores.unscored += 1
        return
    scores.surprise += row.loss_bits
    scores.active += row.active_bits
    scores.baseline += row.baseline_bits
    scores.last_symbol += naming - math.log2(after_last)
    scores.repeats += symbol == last and symbol != UNSEEN


@helper
def _score_likeliest(s: State, row: Item) -> None:
    code, chance = s.scratch.ranking[0].code, s.scratch.ranking[0].chance
    if s.head[0].latest != row.slot:
        code, chance = s.published[row.slot].codes[0], s.published[row.slot].chances[0]
    s.scores[0].hits += code == row.symbol
    add_forecast(s.scores[0].calibration, chance, code == row.symbol)


@helper
def _count(s: State, history: Array, symbol: int) -> None:
    head, work = s.head[0], s.scratch.work[0]
    if head.kind != TREE:
        token = work.state
        if head.kind == MERGED:
            token = s.trie.nodes[work.state].label if work.state > 0 else 0
        if token or head.kind != MERGED:
            add(s.trie, child_of(s.trie, ACTIVE, token), symbol, head.unit)
    depth = extend(s.trie, work.tokens, work.length, work.path, work.depth)
    count_path(s.trie, work.path, depth, symbol, head.unit, True)
    for lens in s.lenses[1:]:
        count_lens(s.trie, lens, history, symbol, head.unit, s.scratch.walk[0])
    count_machines(s.trie, symbol, head.unit, s.scratch.walk[0])
    head.unit *= head.growth
    head.symbols = max(head.symbols, symbol)


@helper
def _record(s: State, key: int, symbol: int, blend_bits: float, active_bits: float) -> None:
    """Put the event into the window."""
    head, record = s.head[0], s.keys[key]
    at = head.learnt & (len(s.window.rows) - 1)
    for column, code in enumerate(s.scratch.row):
        s.window.rows[at, column] = code
    head.learnt += 1
    moment = s.window.moments[at]
    moment.back = min(head.learnt - record.last, LONG_AGO) if record.last else LONG_AGO
    if s.histories[key, 0, 0] == START:
        moment.back = 0
    moment.active_bits, moment.blend_bits = active_bits, blend_bits
    record.last = head.learnt
    if symbol != UNSEEN:
        s.symbols[symbol].gap = head.learnt - s.symbols[symbol].last
        s.symbols[symbol].last = head.learnt


@helper
def _learn(s: State, row: Item, blend: float, active: float, naming: float) -> None:
    head, key, symbol = s.head[0], widened(row.slot), widened(row.symbol)
    history, waited = s.histories[key], head.latest != key and s.pending[key, 0].symbol != 0
    if waited:
        blend = active * published_lead(s, key, symbol)
    blend_bits = -math.log2(blend)
    s.keys[key].surprise = row.surprise_bits
    s.scores[0].blend += blend_bits + naming
    if head.frozen:
        s.keys[key].last = 0
    else:
        wait = head.learnt - s.keys[key].last if waited else 0
        weigh(head, s.scratch.work[0].age, blend, active, wait)
        if answering_step(s, symbol) < 0 and s.scratch.work[0].steps < head.symbols:
            train_rest(s, symbol > head.symbols)
        if waited:
            take_up(s, key)
        train(s, key, symbol)
        if symbol != UNSEEN:
            remember(s, symbol)
            _count(s, history, symbol)
            count_fading(s, symbol)
        _record(s, key, symbol, blend_bits, -math.log2(active))
    if head.timed:
        note_time(s, key, symbol, symbol == history[0, 0])
    for column in range(len(history)):
        code = widened(s.scratch.row[column])
        for lane in range(0, history.shape[1], LANES):
            code = push_lane(history, column * history.shape[1] + lane, code)
    _finish(s, row)


@helper
def _finish(s: State, row: Item) -> None:
    head = s.head[0]
    head.events += 1
    head.latest = BLANK if row.ends else row.slot
    row.seq = head.events
    row.state = state_digest(s, s.histories[row.slot]) if head.digesting else 0


@helper
def _is_full(s: State) -> bool:
    head = s.head[0]
    slots_fit = head.slots <= head.slot_room and head.long_slots <= head.long_room
    return not (slots_fit and head.symbols + 2 <= len(s.symbols) and has_room(s.trie, head.room))


@kernel
def learn_events(
    s: State,
    rows: Array,
    at: int,
    owed: bool,
    values: Array,
    judged: bool,
    new_bits: float,
    told: Told,
) -> tuple[int, int]:
    """Score and learn the rows from `at`. Returns the next, and why it stopped before the end.

    If `told` has rows, a prediction follows each event. With `owed`, one comes first, for the row
    before `at`. Each row of `values` has a column's code for each event, and then that column.
    `judged` also works out the likeliest symbol, which can take a pass over the alphabet.
    A new symbol is charged `new_bits` on top of the surprise that one came.

    Each turn of the loop either learns an event, or predicts: for `told`, or for the key that
    another follows. One loop does all three, so that the blend is compiled once.
    """
    head, work, ranking = s.head[0], s.scratch.work[0], s.scratch.ranking
    while owed or at < len(rows):
        row = rows[at - owed]
        key, symbol, ranked = widened(row.slot), 0, EXPECTED
        if owed:
            key, ranked = BLANK if row.ends else key, told.ranked.shape[1] - 2
        elif head.latest != BLANK and head.latest != key:
            key, ranked = head.latest, MOST_KEPT
        else:
            _take_in(s, row, at, values)
            symbol = widened(row.symbol)
            if symbol == NO_SYMBOL:
                row.surprise_bits = row.active_bits = row.baseline_bits = 0.0
                row.loss_bits = math.nan
                s.scores[0].unscored += 1
                _finish(s, row)
                at, owed = at + 1, len(told.ranked) > 0
                continue
        history, spelt_out = s.histories[key], work.predicted == key + 1
        if not spelt_out:
            _look(s, history)
        work.predicted = 0 if symbol else key + 1  # If its event comes next, that takes less work.
        if symbol and symbol != UNSEEN and not head.frozen:
            find_machines(s.trie, history, symbol, s.scratch.walk[0])  # Early, to fetch memory.

        naming, unusual = new_bits if symbol > head.symbols else 0.0, False
        blend = active = other = 0.0
        for wanted in (symbol, 0):
            if not spelt_out and answering_step(s, wanted) < 0:
                question(s, history, key, wanted)
            if not wanted:
                if not spelt_out:
                    work.unknown = _spell_out(s)
                other = _rank(s, ranking[:ranked])
                break
            active = active_novel(s) if symbol > head.symbols else active_probability(s, symbol)
            blend = max(blend_probability(s, symbol, answering_step(s, symbol)), 1e-300)
            chance = active + head.trusts[work.age] * head.blending * (blend - active)
            _score(s, row, history[0, 0], chance, active, naming)
            bits, frozen = row.surprise_bits, head.frozen != 0
            unusual = is_unusual(s.scores[0], s.held[0], head.events + 1, bits, frozen)
            ranking[0].code, ranking[0].chance = symbol, chance
            # A known symbol with over half of the mass is the likeliest.
            likeliest = chance > 0.5 and symbol <= head.symbols
            if not unusual and (likeliest or not judged or head.latest != key):
                break

        if owed:
            _tell(s, history, other, told, at - 1)
            owed = False
        elif not symbol:
            keep(s.published[key], ranking[:ranked], head.symbols, work.unknown, other)
            rivals = s.published[key].rivals_novel
            rivals[0], rivals[1] = max(active_novel(s), LEAST_CHANCE), _baseline(s, ROOT, 0, 1.0)
            put_off(s, key)
            head.latest = BLANK
        else:
            if judged and not math.isnan(row.loss_bits):
                _score_likeliest(s, row)
            _learn(s, row, blend, active, naming)
            at, owed = at + 1, len(told.ranked) > 0
            due = head.learnt >= head.due or _is_full(s)
            if due or unusual:
                return at, DUE * due + UNUSUAL * unusual
    return at, 0
