"""The stage for symbols that were never seen."""

from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Stored


class NewSymbols(Stage[tuple[()]]):
    section = "new_symbols"
    active = False

    def __init__(self, setup: Setup) -> None:
        self.stored_values(setup.snapshot, Stored)
