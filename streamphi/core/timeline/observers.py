"""All the observers of one stream, in the order in which they hear of an event."""

from streamphi.core.absence.overdue_keys import OverdueKeys
from streamphi.core.absence.overdue_symbols import OverdueSymbols
from streamphi.core.absence.silence import Silence
from streamphi.core.alerts.unusual import Unusual
from streamphi.core.histories.stage import KeyHistories
from streamphi.core.model import Model
from streamphi.core.observers.observer import Observer
from streamphi.core.options import ModelSettings
from streamphi.core.patterns.stage import Patterns
from streamphi.core.rows.keys import Keys
from streamphi.core.sessions.stage import Sessions
from streamphi.core.targets.precursors import Precursors
from streamphi.core.targets.stage import Targets
from streamphi.core.values import Alert, Snapshot
from streamphi.core.waits.stage import KeyWaits


class Observers:
    """`prompt` and `waiting` divide the `active` ones by whether they wait for time."""

    def __init__(
        self, settings: ModelSettings, model: Model, keys: Keys, snapshot: Snapshot | None
    ) -> None:
        self.patterns = Patterns(settings, snapshot)
        self.unusual = Unusual(settings, snapshot)
        self.counted_targets = Targets(False, settings, model, snapshot)
        self.timed_targets = Targets(True, settings, model, snapshot)
        self.waits = KeyWaits(settings, model, snapshot)
        self.overdue_keys = OverdueKeys(settings, self.waits, keys, snapshot)
        self.precursors = Precursors(settings, model, snapshot)
        self.key_histories = KeyHistories(settings, keys.resting, keys.watched, snapshot)
        self.sessions = Sessions(settings, keys, model.seq, snapshot)
        self.all: list[Observer] = [
            self.patterns,  # First, as the others hear what has matched.
            self.sessions,
            Silence(settings, snapshot),
            OverdueSymbols(settings, snapshot),
            self.unusual,
            self.counted_targets,
            self.timed_targets,
            self.waits,
            self.overdue_keys,  # After the waits, which it reads.
            self.precursors,
            self.key_histories,
        ]
        active = self.active = [each for each in self.all if each.active]
        self.prompt = [each for each in active if not each.waits_for_time]
        self.waiting = [each for each in active if each.waits_for_time]
        self.take_batches = not (settings.patterns or any(each.reads_the_model for each in active))
        self.take_symbols = not any(each.needs_every_event for each in active)

    def of_target(self, name: str) -> Targets:
        return self.timed_targets if name in self.timed_targets else self.counted_targets

    def raised(self) -> list[Alert]:
        return [alert for observer in self.active for alert in observer.raised()]
