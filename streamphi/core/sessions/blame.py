"""Says what is wrong with a session, by setting it against the nearest normal kind."""

from itertools import chain

from streamphi.core.sessions.admission import Suspects
from streamphi.core.sessions.kinds import Counts, Kind, Kinds, Symbols
from streamphi.core.sessions.signals import EXTRA, FEWER, MISSING, MORE, PAIR, TIED, Fired, Reason
from streamphi.core.sessions.verdicts import Verdict, kind_signature
from streamphi.core.values import SymbolCount


class Blame:
    """Reads what a judge knows, and changes none of it. An admitted difference counts as none."""

    def __init__(self, normal: Kinds, suspects: Suspects) -> None:
        self._normal, self._suspects = normal, suspects

    def nearest(self, symbols: Symbols) -> Symbols:
        if symbols in self._normal.kinds:
            return symbols
        admitted = self._suspects.admitted
        may_add, may_lack = ({s for h, s in admitted if h == how} for how in (EXTRA, MISSING))
        return self._normal.nearest(symbols, may_add, may_lack)

    def differences(self, symbols: Symbols) -> list[Reason]:
        nearest = self.nearest(symbols)
        missing = [(MISSING, symbol) for symbol in sorted(nearest - symbols)]
        return missing + [(EXTRA, symbol) for symbol in sorted(symbols - nearest)]

    def compared(self, signature: str, symbols: Symbols, remark: str = "") -> Verdict:
        nearest = self.nearest(symbols)
        if nearest - symbols and symbols - nearest:  # That it stopped short is the plainer account.
            nearest = min(filter(symbols.issubset, self._normal.kinds), key=len, default=nearest)
        return Verdict(
            signature, sorted(nearest - symbols), sorted(symbols - nearest), remark=remark
        )

    def miscounted(self, symbols: Symbols, counts: Counts, against: Fired) -> Verdict:
        """Order is left out where counts are wrong, since it is then only their echo."""
        order, kind = against.pop(PAIR, []), self._normal.kinds.get(symbols)
        reasons = sorted(set(chain(*against.values()))) or sorted(order)
        verdict = Verdict(kind_signature(symbols, tuple(reasons)))
        for how, symbol in reasons:
            if how in (MORE, FEWER):
                tied = (how, symbol) in against.get(TIED, ())
                usual = self._usual(symbol, counts, kind, tied)
                verdict.counts[symbol] = SymbolCount(counts[symbol], usual)
            else:
                first, _, second = symbol.partition("\n")
                verdict.order.append((first, second))
        return verdict

    def _usual(self, symbol: str, counts: Counts, kind: Kind | None, tied: bool) -> tuple[int, int]:
        if kind is None:
            return 1, self._normal.most[symbol]
        partner = counts[kind.tied[symbol]]
        return (partner, partner) if tied else (kind.low[symbol], kind.high[symbol])
