"""The stage for readings."""

from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Stored


class Readings(Stage[tuple[()]]):
    section = "readings"
    active = False
    needs_readings = True
    has_any = False  # Whether the snapshot has readings.

    def __init__(self, setup: Setup) -> None:
        self.stored_values(setup.snapshot, Stored)
