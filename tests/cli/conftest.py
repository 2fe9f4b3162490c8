import tomllib

import pytest

from streamphi.files.columns import ReadOptions
from streamphi.files.events import EventReader
from streamphi.files.source import opened
from streamphi.settings import Settings
from tests.cli.replaying import written


@pytest.fixture
def read(tmp_path):
    """`read(content, name, **options)` gives the events, and leaves `read.source`."""

    def events(content, name="events.csv", config="", encoding=None, **options):
        settings = Settings.model_validate({"model": {"timezone": "UTC"}} | tomllib.loads(config))
        with opened(written(tmp_path, content, name), encoding=encoding) as source:
            events.source = source
            reader = EventReader(source, ReadOptions(**options), settings, "s")
            return [event for _, event in reader]

    return events
