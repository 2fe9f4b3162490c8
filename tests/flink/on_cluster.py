"""The job on real Flink. pytest collects this file only when named, as `make test-flink` does."""

import ipaddress
import json
import re
import signal
import subprocess
import tarfile
import time
import zlib
from contextlib import suppress

import psutil
import pytest

from streamphi.core.warming import warm_up
from streamphi.flink.tables import exported
from streamphi.settings import load
from streamphi.store import Store
from tests.e2e.servers import ROOT, STREAMPHI, clean_environment
from tests.flink import released, sample
from tests.flink.cluster import HOME, Cluster, manifest_options, write_config
from tests.flink.kafka import Kafka
from tests.flink.sample import by_topic, committed, replayed, write

MESSAGES, OUTPUTS = "mqtt-messages", "streamphi-outputs"  # The topics of kafka.sql.


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    warm_up()  # Or each TaskManager would compile.
    with Cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def kafka(tmp_path):
    with Kafka(tmp_path) as started:
        started.create(OUTPUTS, 2)
        yield started


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "config.toml").write_text(sample.CONFIG)
    return path


def sql(folder, source, watch=False):
    (path := folder / "tables.sql").write_text(sample.tables(source, folder / "out", watch))
    return path


def on_kafka(kafka, config, idle="1 min"):
    """The job's arguments, with the shipped kafka.sql on this broker."""
    text = (ROOT / "deploy/flink/kafka.sql").read_text().replace("kafka:9092", kafka.address)
    (path := config.with_name("kafka.sql")).write_text(text.replace("'1 min'", f"'{idle}'"))
    return "-pym", "streamphi.flink", "--tables", path, "--config", config


def count(topics, kind=""):
    return sum(len(payloads) for topic, payloads in topics.items() if kind in topic)


def unordered(topics):
    """A file that is open over a restart has rows from before and after those of other files."""
    return {topic: sorted(payloads) for topic, payloads in topics.items()}


def flinks_memory_check(folder, command, options):
    """What Flink's start scripts ask of Flink before they start a process."""
    write_config(folder, options)
    jars = [HOME / "bin/bash-java-utils.jar", *HOME.glob("lib/flink-dist*.jar")]
    java = ["java", "-cp", ":".join(map(str, jars))]
    java += ["org.apache.flink.runtime.util.bash.BashJavaUtils", command, "--configDir", folder]
    return subprocess.run(java, capture_output=True, text=True)


def test_flink_accepts_the_manifests_memory_and_has_heap_left(tmp_path):
    options = manifest_options()
    for command in ("GET_JM_RESOURCE_PARAMS", "GET_TM_RESOURCE_PARAMS"):
        done = flinks_memory_check(tmp_path, command, options)
        assert done.returncode == 0, done.stderr
        assert int(re.search(r"-Xmx(\d+)", done.stdout)[1]) > 768 << 20
    del options["taskmanager.memory.managed.size"]
    assert "exceed" in flinks_memory_check(tmp_path, "GET_TM_RESOURCE_PARAMS", options).stderr


def test_kafka_gets_each_of_replays_outputs_once_whatever_fails(cluster, kafka, config, tmp_path):
    rows = sample.messages(100, 24)
    rows = [row | {"time": row.get("time", sample.START)} for row in rows]
    gap = next(n for n, row in enumerate(rows) if row["time"] > sample.START + 5000)
    # The last round gives each stream an event, and so `replay` sees each silence in the gap.
    last = [row for row in rows if row["time"] == rows[-1]["time"]]
    wanted = replayed(rows[:gap] + last, load(config), tmp_path)
    assert all(any(f'"kind":"{k}"' in "".join(v) for v in wanted.values()) for k in sample.KINDS)
    kafka.create(MESSAGES, 4)

    def partition_of(row):
        """A door's state and mode share a partition, and the fourth gets nothing."""
        return zlib.crc32("/".join(row["topic"].split("/")[:2]).encode()) % 3

    def outputs():
        return by_topic(kafka.committed(OUTPUTS, 2))

    def send_until_learnt(part):
        """Returns when the job has made new outputs, which are seldom committed by then."""
        before = kafka.written(OUTPUTS, 2)
        kafka.send(MESSAGES, part, partition_of)
        cluster.wait(job, lambda: kafka.written(OUTPUTS, 2) > before + 20)

    def wait_for_all_before(end):
        total = count(replayed(rows[:end], load(config), tmp_path), "/predictions/")
        cluster.wait(job, lambda: count(outputs(), "/predictions/") >= total)

    # No partition counts as idle, so however slow the machine is, no silence is a false one.
    job, third = cluster.submit("-p", 2, *on_kafka(kafka, config, idle="1 h")), gap // 3
    kafka.send(MESSAGES, rows[:third], partition_of)
    wait_for_all_before(third)

    send_until_learnt(rows[third : 2 * third])
    cluster.workers.pop().kill()
    cluster.add_worker()
    cluster.wait(job, lambda: cluster.ask(f"jobs/{job}/checkpoints")["counts"]["restored"])
    wait_for_all_before(2 * third)

    send_until_learnt(rows[2 * third : gap])
    kafka.kill()
    kafka.start()
    wait_for_all_before(gap)
    savepoint = cluster.stop(job, tmp_path / "savepoints")

    # Heartbeats alone pass the time on, once the empty partition counts as idle.
    job = cluster.submit("-p", 1, "-s", savepoint, *on_kafka(kafka, config, idle="2 s"))
    silences = str(outputs()).count("silence")
    beats = [last[0] | {"topic": "heartbeat", "partition": n} for n in range(3)]

    def silence_is_raised():
        kafka.send(MESSAGES, beats, lambda beat: beat["partition"])
        return str(outputs()).count("silence") > silences

    cluster.wait(job, silence_is_raised)
    kafka.send(MESSAGES, last, partition_of)
    cluster.wait(job, lambda: count(outputs()) >= count(wanted))
    cluster.stop(job, tmp_path / "savepoints")
    assert outputs() == wanted


def test_a_savepoint_of_the_last_release_resumes(cluster, kafka, config, tmp_path):
    with tarfile.open(released.SAVEPOINT) as packed:
        packed.extractall(tmp_path / "savepoint", filter="data")
    config.write_text(released.CONFIG)
    kafka.create(MESSAGES, 2)
    kafka.send(MESSAGES, released.messages(), released.partition_of)
    job = cluster.submit("-p", 2, "-s", tmp_path / "savepoint", *on_kafka(kafka, config))
    seqs = range(released.SAVED_ROUNDS + 1, released.ROUNDS + 1)
    total = len(seqs) * len(released.STREAMS)
    cluster.wait(job, lambda: count(by_topic(kafka.committed(OUTPUTS, 2))) >= total)
    cluster.stop(job, tmp_path / "savepoints")
    outputs = by_topic(kafka.committed(OUTPUTS, 2))
    for name in released.STREAMS:
        said = [*map(json.loads, outputs[f"streamphi/predictions/{name}"])]
        assert [(p["seq"], p["next"]) for p in said] == [(n, released.symbol(n + 1)) for n in seqs]
        assert all(p["surprise_bits"] < 0.01 and p["next_in"][1] == 10 for p in said)


def test_predictions_and_alerts_equal_replays(cluster, config, tmp_path):
    rows = sample.messages(100)
    tables = sql(tmp_path, write(tmp_path / "in.jsonl", rows))
    job = cluster.submit("-p", 2, "-pym", "streamphi.flink", "--tables", tables, "--config", config)
    wanted = replayed(rows, load(config), tmp_path)
    cluster.finish(job)
    assert sum("/predictions/" in topic for topic in wanted) == 100
    assert all(any(f'"kind":"{k}"' in "".join(v) for v in wanted.values()) for k in sample.KINDS)
    assert by_topic(committed(tmp_path / "out")) == wanted
    assert not cluster.failures(job)


def test_a_savepoint_at_one_slot_resumes_at_two(cluster, config, tmp_path):
    rows, source, sink = sample.messages(100), tmp_path / "in", tmp_path / "out"
    wanted = replayed(rows, load(config), tmp_path)
    # The first file ends in the long gap, with a message that only moves the watermark.
    cut = next(n for n, row in enumerate(rows) if row.get("time", 0) > sample.START + 5000)
    source.mkdir()
    write(source / "1.jsonl", [*rows[:cut], rows[cut] | {"topic": "nobody"}])
    module = "-pym", "streamphi.flink", "--tables", sql(tmp_path, source, True), "--config", config
    job = cluster.submit("-p", 1, *module)
    cluster.wait(job, lambda: any('"kind":"silence"' in row[1] for row in committed(sink)))
    for reason, count in {"invalid_json": 10, "empty": 10, "no_input": 11}.items():
        cluster.wait(job, lambda r=reason, n=count: cluster.total(job, f"{r}.skipped") == n, 20)
    savepoint = cluster.stop(job, tmp_path / "savepoints")

    write(source / "2.jsonl", rows[cut:])
    job = cluster.submit("-p", 2, "-s", savepoint, *module)
    total = sum(map(len, wanted.values()))
    cluster.wait(job, lambda: sum(map(len, by_topic(committed(sink)).values())) >= total)
    assert {vertex["parallelism"] for vertex in cluster.ask(f"jobs/{job}")["vertices"]} >= {2}
    cluster.stop(job, tmp_path / "savepoints")
    assert unordered(by_topic(committed(sink))) == unordered(wanted)


def test_a_killed_task_manager_loses_and_doubles_nothing(cluster, config, tmp_path):
    rows, sink, exports = sample.messages(200), tmp_path / "out", tmp_path / "exports"
    tables = sql(tmp_path, write(tmp_path / "in.jsonl", rows))
    job = cluster.submit("-py", ROOT / "tests/flink/exporting.py", tables, config, exports)
    cluster.wait(job, lambda: any(sink.glob("part-*")))
    cluster.workers.pop().stop(signal.SIGKILL)
    before = len(committed(sink))
    cluster.add_worker()
    unbroken = sample.Slot(load(config))
    outputs = unbroken.feed(rows)
    cluster.finish(job)
    assert 0 < before < len(outputs)
    assert cluster.ask(f"jobs/{job}/checkpoints")["counts"]["restored"]
    assert sorted(committed(sink)) == sorted(outputs)
    assert sample.models(exported(exports)) == sample.models(unbroken.exports())


def test_the_command_keeps_to_loopback_and_moves_streams_both_ways(config, tmp_path):
    rows, state = sample.messages(60, 9, arrivals=False), tmp_path / "state"
    settings, cut = load(config), len(rows) // 2
    sample.stored(rows[:cut], settings, state)
    tables = sample.tables(write(tmp_path / "in.jsonl", rows[cut:]), tmp_path / "out", timed=False)
    (tmp_path / "tables.sql").write_text(tables)
    command = [*STREAMPHI, "flink", "--tables", "tables.sql", "--config", config]
    command += ["--parallelism", "2", "--state-dir", "state"]
    quick = clean_environment(JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1")
    process, hosts = psutil.Popen(command, cwd=tmp_path, env=quick), set()
    while process.poll() is None:
        with suppress(psutil.Error):
            for each in (process, *process.children(recursive=True)):
                hosts |= {c.laddr.ip for c in each.net_connections() if c.status == "LISTEN"}
        time.sleep(0.3)
    assert process.returncode == 0
    assert hosts
    assert all(ipaddress.ip_address(h.removeprefix("::ffff:")).is_loopback for h in hosts), hosts

    got, wanted = by_topic(committed(tmp_path / "out")), replayed(rows, settings, tmp_path)
    with Store(state, write=False) as store:
        assert len(store.names()) == 9
        for name in store.names():
            topic = f"streamphi/predictions/{name}"
            assert store.stream(name, settings.for_stream(name)).learner.seq == len(wanted[topic])
            if not name.startswith("cases/"):  # To these, the move is a break in the listening.
                assert got[topic] == wanted[topic][-len(got[topic]) :]
