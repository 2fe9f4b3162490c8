"""The stage for rates."""

from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Stored


class Rates(Stage[tuple[()]]):
    section = "rates"
    active = False

    def __init__(self, setup: Setup) -> None:
        self.stored_values(setup.snapshot, Stored)
