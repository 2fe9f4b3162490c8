"""The job, from tables or within a job of the user's own, and the embedded cluster."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyflink.common import Configuration, Types
from pyflink.datastream import RuntimeExecutionMode, StreamExecutionEnvironment
from pyflink.table import StreamTableEnvironment
from pyflink.util.exceptions import JavaException

from streamphi.flink import tables
from streamphi.flink.operators import EXPORT, Forecast, Route, stream_of
from streamphi.flink.routing import Refused, check
from streamphi.settings import Http, Mqtt, Settings

_DEFAULTS = {
    # Each bundle ends with a write for every stream that it touched, so time alone should end one.
    "python.fn-execution.bundle.size": "100000",
    # Or the names under which a savepoint keeps the tables' state would change with parallelism.
    "table.exec.uid.generation": "ALWAYS",
    # No step keeps a row, so Flink needn't copy it for the next.
    "pipeline.object-reuse": "true",
}
_LOOPBACK = (
    *("rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host"),
    *("taskmanager.host", "taskmanager.bind-host"),
)


def forecast(
    messages: Any, settings: Settings, state_dir: Path | None = None, *, export: bool = False
) -> Any:
    """From a `DataStream` of (topic, payload, retained, arrival) to one of (topic, payload).

    Streams that Flink has no state for start from `state_dir`. Raises `Refused`.
    """
    check(settings)
    settings.for_stream("")  # Fixes the time zone here, as the workers may each have another.
    # The settings travel with the job, which needs no password.
    settings = settings.model_copy(
        update={"mqtt": Mqtt(prefix=settings.mqtt.prefix), "http": Http()}
    )
    text = Types.STRING()
    routed = Types.PRIMITIVE_ARRAY(Types.BYTE())
    outputs = Types.ROW_NAMED(["topic", "payload"], [text, text])
    return (
        messages.flat_map(Route(settings), routed)
        .name("streamphi-route")
        .set_parallelism(messages._j_data_stream.getParallelism())  # Any other loses the order.
        .key_by(stream_of, text)
        .process(Forecast(settings, state_dir, export), outputs)
        .name("streamphi-forecast")
        .uid("streamphi-forecast")
    )


def submit(
    sql: Path,
    settings: Settings,
    parallelism: int | None = None,
    state_dir: Path | None = None,
    options: Mapping[str, str] | None = None,
    exports: Path | None = None,
) -> Any:
    """Start the job, and give its `TableResult`. At the end, streams are written to `exports`."""
    check(settings)
    statements, own_options = tables.read(sql)
    configuration = Configuration()
    for name, value in {**_DEFAULTS, **(options or {}), **own_options}.items():
        configuration.set_string(name, value)
    environment = StreamExecutionEnvironment.get_execution_environment(configuration)
    environment.set_runtime_mode(RuntimeExecutionMode.STREAMING)  # A batch would sort by key.
    if parallelism:
        environment.set_parallelism(parallelism)
    session = StreamTableEnvironment.create(environment)
    session.get_config().set("table.local-time-zone", "UTC")
    session.get_config().set("pipeline.name", own_options.get("pipeline.name", "streamphi"))
    for statement in statements:
        session.execute_sql(statement)
    if missing := {"messages", "outputs"} - {*session.list_tables()}:
        raise Refused(f"{sql} should create the table {min(missing)}")

    columns = _columns(session, "messages")
    messages = session.to_data_stream(session.sql_query(tables.query(columns)))
    outputs = forecast(messages, settings, state_dir, export=exports is not None)
    session.create_temporary_view("streamphi_outputs", session.from_data_stream(outputs))
    kind = _columns(session, "outputs").get("payload", "")
    payload = "CAST(payload AS BYTES)" if kind.startswith(("BYTES", "VARBINARY")) else "payload"
    inserts = session.create_statement_set()
    insert = f"INSERT INTO outputs (topic, payload) SELECT topic, {payload} FROM streamphi_outputs"
    if exports:
        path = str(exports).replace("'", "''")
        session.execute_sql(
            "CREATE TEMPORARY TABLE streamphi_exports (topic STRING, payload STRING) "
            f"WITH ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'json')"
        )
        leaves = f"topic = '{EXPORT}'"
        insert += f" WHERE NOT {leaves}"
        inserts.add_insert_sql(
            f"INSERT INTO streamphi_exports SELECT * FROM streamphi_outputs WHERE {leaves}"
        )
    inserts.add_insert_sql(insert)
    return inserts.execute()


def _columns(session: Any, table: str) -> dict[str, str]:
    schema = session.from_path(table).get_resolved_schema()._j_resolved_schema
    return {column.getName(): column.getDataType().toString() for column in schema.getColumns()}


def run_embedded(
    sql: Path, settings: Settings, parallelism: int, state_dir: Path | None, scratch: Path
) -> Iterator[bytes]:
    """Run until the input ends. With `state_dir`, gives what each stream exported."""
    # The Python within Java starts outside any virtual environment.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    # Or PyFlink would serve a pool of workers from this process, on every interface.
    os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112
    options = dict.fromkeys(_LOOPBACK, "127.0.0.1") | {
        "rest.bind-port": "0",
        # A worker in a process of its own would be served on every interface.
        "python.execution-mode": "thread",
        "python.executable": sys.executable,
        "restart-strategy.type": "none",  # Here a failure is a wrong table, and would come again.
        "execution.checkpointing.interval": "10s",  # A file's rows are committed at each one.
        "execution.checkpointing.dir": (scratch / "checkpoints").as_uri(),
    }
    exports = scratch / "exports" if state_dir else None
    try:
        submit(sql, settings, parallelism, state_dir, options, exports).wait()
    except (Py4JJavaError, JavaException) as error:
        causes = [line for line in str(error).splitlines() if line.startswith("Caused by: ")]
        cause = causes[-1].removeprefix("Caused by: ") if causes else str(error).split("\n\tat")[0]
        raise Refused(f"Flink says: {' '.join(cause.split())}") from None
    return tables.exported(exports) if exports else iter(())
