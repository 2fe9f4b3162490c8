"""`streamphi flink`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from streamphi.cli.common import ConfigOption, SetOption, fail, load_settings


def flink(
    tables: Annotated[
        Path, typer.Option(metavar="FILE", help="SQL that creates the tables messages and outputs.")
    ],
    config: ConfigOption = None,
    parallelism: Annotated[int, typer.Option(min=1, metavar="N", help="How many slots.")] = 1,
    state_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Streams start from here, and return when the input ends."
        ),
    ] = None,
    sets: SetOption = None,
) -> None:
    """Run the forecaster as an Apache Flink job, on a cluster within this process."""
    import os
    import shutil
    from tempfile import TemporaryDirectory

    from streamphi.flink.routing import Refused, check
    from streamphi.store import Store, StoreError

    settings = load_settings(config, sets)
    state_dir = state_dir.resolve() if state_dir else None
    try:
        check(settings)
        if find_spec("pyflink") is None:
            fail("this needs Apache Flink: pip install 'streamphi[flink]'")
        if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
            fail("Flink needs Java 17: install it, or set JAVA_HOME")

        from streamphi.flink.job import run_embedded
        from streamphi.flink.moving import returning, write_state_dir

        if state_dir:
            with Store(state_dir):  # Makes a new one, and refuses one that a daemon holds.
                pass
        with TemporaryDirectory(prefix="streamphi-flink-") as scratch:
            streams = run_embedded(tables, settings, parallelism, state_dir, Path(scratch))
            if state_dir:
                count = write_state_dir(returning(streams), state_dir, settings)
                typer.echo(f"Stored {count:,} stream(s) in {state_dir}", err=True)
    except (Refused, StoreError) as error:
        fail(error)
