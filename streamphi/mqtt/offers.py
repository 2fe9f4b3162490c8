"""Which protocol and which will to offer a broker next. There is no I/O here."""

from typing import NamedTuple

_WRONG_PROTOCOL = {129, 130, 132}  # Malformed packet, protocol error, unsupported version.
_NO_RETAIN, _NO_QOS = 154, 155  # Retain not supported, QoS not supported.


class Offer(NamedTuple):
    """A broker that lacks retained messages or QoS 1 refuses a will that asks for them."""

    v5: bool
    retain: bool = True
    qos: int = 1

    @property
    def modest(self) -> bool:
        """Whether the will asks for less than streamphi would like."""
        return not (self.retain and self.qos)


def first_offer(protocol: str) -> Offer:
    return Offer(v5=protocol != "3.1.1")


def next_offer(refused: Offer, protocol: str, code: int | None, *, closed: bool) -> Offer | None:
    """What to try after a refusal with that code, or with none. `closed`: the broker hung up.

    >>> next_offer(Offer(v5=True), "auto", 154, closed=True)
    Offer(v5=True, retain=False, qos=1)
    """
    if code == _NO_RETAIN and refused.retain:
        return refused._replace(retain=False)
    if code == _NO_QOS and refused.qos:
        return refused._replace(qos=0)
    if refused.v5:
        older = protocol == "auto" and (code is None or code in _WRONG_PROTOCOL)
        return Offer(v5=False) if older else None
    if code is not None or not closed:
        return None
    # MQTT 3.1.1 has no code for either, so each will is tried in turn.
    if refused.qos:
        return refused._replace(qos=0)
    return Offer(v5=False, retain=False) if refused.retain else None
