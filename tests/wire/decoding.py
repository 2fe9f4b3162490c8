"""A decoder made from TOML, and short ways to ask it."""

import json
import tomllib

from streamphi.settings import Settings
from streamphi.wire.decoder import Decoder


class Wire:
    """`stored` is what a store would hold of the decoder's memory."""

    def __init__(self, config="", stored=None):
        self.config = config
        self.stored = dict(stored or {})
        self.settings = Settings.model_validate(tomllib.loads(config))
        self.decoder = Decoder(self.settings)
        self.decoder.recall(self.stored.items())

    def restarted(self, config=None):
        return Wire(config or self.config, self.stored)

    def reload(self, config):
        """As the daemon does it, with the memory in hand."""
        self.config = config
        self.settings = Settings.model_validate(tomllib.loads(config))
        self.decoder = Decoder(self.settings, self.decoder.memory)
        return self

    def decode(self, topic, payload, retained=False, arrival=None, read_at=None):
        if not isinstance(payload, str | bytes):
            payload = json.dumps(payload)
        if isinstance(payload, str):
            payload = payload.encode()
        decoded = self.decoder.decode(topic, payload, retained, arrival, read_at)
        for name, value in decoded.remembered:
            self.stored.pop(name, None)
            if value is not None:
                self.stored[name] = value
        return decoded

    def event(self, *message, **flags):
        decoded = self.decode(*message, **flags)
        assert decoded.skips == []
        [(_, [event])] = decoded.batches
        return event

    def __call__(self, *message, **flags):
        """The message's symbols, then its skips with a ! before each."""
        decoded = self.decode(*message, **flags)
        symbols = [event.symbol for _, events in decoded.batches for event in events]
        return symbols + [f"!{reason}" for reason in decoded.skips]

    def each(self, topic, *payloads):
        return [outcome for payload in payloads for outcome in self(topic, payload)]


def one_input(lines, topic="t/#", before=""):
    return Wire(f'{before}\n[[inputs]]\ntopic = "{topic}"\n{lines}')
