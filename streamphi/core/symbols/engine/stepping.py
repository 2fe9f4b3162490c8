"""The two hot kernels: score and then learn events, and spell out a prediction.

The published prediction mixes the blend and the active map by their posterior weights, with a
fixed share, so it is never much worse than the better of the two.
"""

import math

from streamphi.core.kit.compiling import Array, helper, kernel, widened
from streamphi.core.kit.lanes import LANES, push_lane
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
    UNSEEN,
    count_lens,
    count_machines,
    find_machines,
    has_room,
    read_tokens,
)
from streamphi.core.symbols.engine.feeding import take_in
from streamphi.core.symbols.engine.rest import count_fading, spell_out_rest
from streamphi.core.symbols.engine.scores import add_forecast, is_unusual
from streamphi.core.symbols.engine.slots import name_views, open_views, remember
from streamphi.core.symbols.engine.state import MERGED, TREE, State
from streamphi.core.symbols.engine.timing import note_time
from streamphi.core.symbols.engine.trie import (
    ACTIVE,
    ROOT,
    add,
    child_of,
    count_path,
    extend,
    find_cell,
    walk,
)

FIXED_SHARE = 0.0005
EXPECTED = 3  # How many of the likeliest symbols an unusual event reports.
# The columns of a row of results. STATE is the `state_digest` after the event.
# A ranking follows: pairs of a symbol and its probability.
SURPRISE, ACTIVE_BITS, BASELINE_BITS, UNUSUAL, CODE, STATE, RANKING = range(7)
RESULT_WIDTH = RANKING + 2 * EXPECTED


@helper
def _look(s: State, history: Array) -> None:
    """Find everything that is known about a history."""
    work = s.scratch.work[0]
    name_views(s, history)
    work.length = read_tokens(s.lenses[0], history, work.tokens)
    work.depth = walk(s.trie, ROOT, work.tokens, work.length, work.path)
    link(s, history)
    open_views(s)
    begin(s, history)


@helper
def _spell_out(s: State) -> float:
    """Give every symbol its probability, once all questions were asked. Returns a new one's."""
    head, work, cells = s.head[0], s.scratch.work[0], s.trie.cells
    trust = head.trust * head.blending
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
def _rank(s: State, ranking: Array) -> None:
    """Fill `ranking` with pairs of a symbol and its probability, likeliest first."""
    for k in range(len(ranking)):
        ranking[k] = 0
    last = len(ranking) - 2
    for symbol in range(1, s.head[0].symbols + 1):
        probability = s.symbols[symbol].probability
        if probability > ranking[last + 1]:
            k = last
            while k > 0 and ranking[k - 1] < probability:
                ranking[k], ranking[k + 1] = ranking[k - 2], ranking[k - 1]
                k -= 2
            ranking[k], ranking[k + 1] = symbol, probability


@helper
def _baseline(s: State, node: int, symbol: int, above: float) -> float:
    """A plain frequency estimate at one node, smoothed towards `above`."""
    owner, unit = s.trie.nodes[node], s.head[0].unit
    count = s.trie.cells[find_cell(s.trie, node, symbol)].count / unit
    escape = 0.5 + 0.5 * owner.kinds
    return float((count + escape * above) / (owner.total / unit + escape))


@helper
def _score(
    s: State, history: Array, symbol: int, chance: float, active: float, naming: float, out: Array
) -> None:
    head, scores, work = s.head[0], s.scores[0], s.scratch.work[0]
    counted = s.trie.cells[find_cell(s.trie, ROOT, symbol)].count > 0
    frequency = _baseline(s, ROOT, symbol, 0.0 if counted else 1.0)
    after_last = _baseline(s, work.path[1] if work.depth else 0, symbol, frequency)
    out[SURPRISE] = abs(math.log2(chance)) + naming
    out[ACTIVE_BITS] = abs(math.log2(active)) + naming
    out[BASELINE_BITS] = abs(math.log2(frequency)) + naming
    out[UNUSUAL] = is_unusual(scores, s.held[0], head.events + 1, out[SURPRISE], head.frozen != 0)
    scores.surprise += out[SURPRISE]
    scores.active += out[ACTIVE_BITS]
    scores.baseline += out[BASELINE_BITS]
    scores.last_symbol += naming - math.log2(after_last)
    scores.repeats += symbol == history[0, 0] and symbol != UNSEEN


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
    moment.back = min(head.learnt - record.last, 1 << 30) if record.last else 0
    moment.active_bits, moment.blend_bits = active_bits, blend_bits
    record.last = head.learnt
    if symbol != UNSEEN:
        s.symbols[symbol].gap = head.learnt - s.symbols[symbol].last
        s.symbols[symbol].last = head.learnt


@kernel
def learn_events(
    s: State,
    codes: Array,
    start: int,
    stop: int,
    feed: Array,
    time_column: int,
    judge: bool,
    new_bits: float,
    out: Array,
) -> int:
    """Score and learn `codes[start:stop]`, filling the same rows of `out`.

    `feed` has a row of FEED for each code, or one for all.
    Returns `stop`, or minus the next index where something fell due or room ran short.
    `judge` also works out the likeliest symbol, which can take a pass over the alphabet.
    A new symbol is charged `new_bits` on top of the surprise that one came.
    """
    head, work = s.head[0], s.scratch.work[0]
    for i in range(start, stop):
        fed = feed[min(i, len(feed) - 1)]
        take_in(s, fed, time_column)
        key, history = fed.slot, s.histories[fed.slot]
        symbol = s.scratch.row[0] = codes[i]
        if work.predicted != key + 1 or fed.opens:
            _look(s, history)
        work.predicted = 0
        naming = new_bits if symbol > head.symbols else 0.0
        if not head.frozen and symbol != UNSEEN:  # Early, to fetch memory while the blend works.
            find_machines(s.trie, history, symbol, s.scratch.walk[0])
        active = active_novel(s) if symbol > head.symbols else active_probability(s, symbol)
        blend, chance, step = 0.0, 0.0, -1
        for wanted in (symbol, 0):  # One loop, so that `question` is compiled once.
            if answering_step(s, wanted) < 0:
                question(s, history, key, wanted)
            if wanted:
                step = answering_step(s, symbol)
                blend = max(blend_probability(s, symbol, step), 1e-300)
                chance = active + head.trust * head.blending * (blend - active)
                _score(s, history, symbol, chance, active, naming, out[i])
                out[i, RANKING], out[i, RANKING + 1] = symbol, chance
                # A known symbol with over half of the mass is the likeliest.
                settled = not judge or (chance > 0.5 and symbol <= head.symbols)
                if settled and not out[i, UNUSUAL]:
                    break
            else:
                _spell_out(s)
                _rank(s, out[i, RANKING:])
        if judge:
            s.scores[0].hits += out[i, RANKING] == symbol
            add_forecast(s.scores[0].calibration, out[i, RANKING + 1], out[i, RANKING] == symbol)
        s.keys[key].surprise = out[i, SURPRISE]
        blend_bits = -math.log2(blend)
        s.scores[0].blend += blend_bits + naming

        if head.frozen:
            s.keys[key].last = 0
        else:
            trust = head.trust * blend / (head.trust * blend + (1 - head.trust) * active)
            head.trust = FIXED_SHARE + (1 - 2 * FIXED_SHARE) * trust
            train(s, key, symbol)
            if symbol != UNSEEN:
                remember(s, symbol)
                _count(s, history, symbol)
                count_fading(s, symbol)
            _record(s, key, symbol, blend_bits, out[i, ACTIVE_BITS] - naming)
        if head.timed:
            note_time(s, key, symbol, symbol == history[0, 0])
        for column in range(len(history)):
            code = widened(s.scratch.row[column])
            for lane in range(0, history.shape[1], LANES):
                code = push_lane(history, column * history.shape[1] + lane, code)
        out[i, CODE], out[i, STATE] = symbol, state_digest(s, history) if head.digesting else 0
        head.events += 1
        full = head.slots > head.slot_room or head.symbols + 2 > len(s.symbols)
        if head.learnt >= head.due or full or not has_room(s.trie, head.room):
            return -(i + 1)
    return stop


@kernel
def predict_next(s: State, key: int, ranking: Array) -> tuple[float, float, int]:
    """Fill in `ranking` and the symbols' probabilities. Returns `novel`, `other` and the state."""
    history = s.histories[key]
    _look(s, history)
    question(s, history, key, 0)
    novel = _spell_out(s)
    s.scratch.work[0].predicted = key + 1  # If its event comes next, that takes less work.
    _rank(s, ranking)
    other = 1 - novel if 2 * s.head[0].symbols > len(ranking) else 0.0
    for k in range(1, len(ranking), 2):
        other -= ranking[k]
    return novel, max(other, 0.0), s.scratch.work[0].state
