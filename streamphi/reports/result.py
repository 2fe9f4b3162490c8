"""What a replay found, as `replay --json` prints it."""

from collections.abc import Mapping

from msgspec import Struct

from streamphi.core.map_report import MapReport
from streamphi.core.values import CalibrationBin, Prediction, TargetScore
from streamphi.reports.reading_scores import ReadingScore
from streamphi.reports.tallies import Sessions
from streamphi.wire import skips

ROUTINE = skips.ROUTINE | {"header", "other_stream", "no_reading", "continued"}
"""The reasons for skipping a row that are no sign of a fault in the file."""
DAY = 86_400


def per_week(alerts: Mapping[str, int], span: tuple[float, float] | None) -> float | None:
    """The rate of alerts over a span of Unix times, if it has any length."""
    return (
        sum(alerts.values()) * 7 * DAY / (span[1] - span[0]) if span and span[1] > span[0] else None
    )


def weekly(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 or not rate else f"{rate:.2g}"


class Baselines(Struct):
    """What simpler predictors pay on the same events, in bits per event."""

    uniform_bits: float
    frequencies_bits: float
    last_symbol_bits: float
    same_as_last_accuracy: float


class Frozen(Struct):
    """The scores of the events after `--freeze-after`, which were not learnt."""

    events: int
    log_loss_bits: float
    accuracy: float


class Result(Struct, kw_only=True):
    """The report of a replay. `docs/replay.md` explains each field."""

    stream: str
    events: int
    scored: int
    without_symbol: int
    seq: int
    symbols: int
    log_loss_bits: float
    active_log_loss_bits: float
    accuracy: float
    switches: int
    changes: int
    baselines: Baselines
    skill: float | None
    unscored: str | None
    numeric: bool
    frozen: Frozen | None
    calibration_error: float
    calibration: list[CalibrationBin]
    readings: list[ReadingScore]
    targets: list[TargetScore]
    sessions: Sessions | None
    alerts: dict[str, int]
    alerts_per_week: float | None
    mean_reward: float | None
    timezone: str | None
    first_time: float | None
    last_time: float | None
    skipped: dict[str, int]
    notes: list[str]
    warnings: list[str]
    prediction: Prediction
    map_events: int
    map: MapReport

    @property
    def scores_symbols(self) -> bool:
        """Whether the symbols' scores and their map mean something."""
        return not self.unscored and self.symbols > bool(self.readings)

    @property
    def has_findings(self) -> bool:
        """Whether the alerts and the targets' records do."""
        return not self.unscored or bool(self.readings)
