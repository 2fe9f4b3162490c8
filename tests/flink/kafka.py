"""A real Kafka broker on free loopback ports, and a producer and a consumer for it."""

import sys
from contextlib import closing
from pathlib import Path
from subprocess import run

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.e2e.servers import Server, free_port

_FETCHED = sorted(Path(sys.prefix, "jars").glob("*.jar"))  # By `make test-flink`.
CONNECTORS = [jar for jar in _FETCHED if jar.name.startswith("flink-")]
_CLASS_PATH = ":".join(str(jar) for jar in _FETCHED if jar not in CONNECTORS)
_JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", _CLASS_PATH]
_PATIENCE_SECONDS = 120


class Kafka(Server):
    """One process that is both broker and controller. Its records outlast a restart."""

    def __init__(self, folder):
        self.address, controller = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        options = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{controller}",
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 3000,  # After a kill, it waits this long for itself.
            "log.dirs": folder / "records",
            "log.retention.ms": -1,  # The sample's times are long ago.
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
        }
        self._config = folder / "server.properties"
        self._config.write_text("".join(f"{name}={value}\n" for name, value in options.items()))
        self.client_options = {"bootstrap.servers": self.address, "log_level": 0}
        formatting = ["format", "--cluster-id", "c3RyZWFtcGhpLXRlc3RzIQ", "--config", self._config]
        run([*_JAVA, "kafka.tools.StorageTool", *formatting], check=True)

    def start(self):
        self.log = ""
        self.spawn([*_JAVA, "-Dlog4j2.level=INFO", "kafka.Kafka", self._config])
        try:
            self.wait_log("Kafka Server started")
        except BaseException:
            self.kill()
            raise
        return self

    def create(self, topic, partitions):
        admin = AdminClient(self.client_options)
        admin.create_topics([NewTopic(topic, partitions)])[topic].result(_PATIENCE_SECONDS)

    def send(self, topic, rows, partition_of):
        """Each row's topic is the record's key, and its time the record's timestamp."""
        producer = Producer(self.client_options | {"enable.idempotence": True})
        for row in rows:
            millis = round(1000 * row["time"])
            producer.produce(
                topic, row["payload"], row["topic"], partition_of(row), timestamp=millis
            )
        assert producer.flush(_PATIENCE_SECONDS) == 0

    def written(self, topic, partitions):
        """How many records there are, counting those that are not committed."""
        options = {"group.id": "tests", "isolation.level": "read_uncommitted"}
        with closing(Consumer(self.client_options | options)) as consumer:
            each = (TopicPartition(topic, partition) for partition in range(partitions))
            return sum(consumer.get_watermark_offsets(one, _PATIENCE_SECONDS)[1] for one in each)

    def committed(self, topic, partitions):
        """The key and the value of every committed record, each partition's in order."""
        options = {"group.id": "tests", "isolation.level": "read_committed"}
        options |= {"enable.partition.eof": True, "enable.auto.commit": False}
        consumer = Consumer(self.client_options | options | {"fetch.wait.max.ms": 10})
        consumer.assign([TopicPartition(topic, partition, 0) for partition in range(partitions)])
        records, ended = [], set()
        while len(ended) < partitions:
            record = consumer.poll(_PATIENCE_SECONDS)
            if record.error():
                assert record.error().code() == KafkaError._PARTITION_EOF, record.error()
                ended.add(record.partition())
            else:
                records.append((record.key().decode(), record.value().decode()))
        consumer.close()
        return records
