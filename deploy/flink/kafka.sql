-- Needs the jar flink-sql-connector-kafka 5.0.0-2.2, which the image has. In both tables a
-- record's key is the MQTT topic, and its value is the MQTT payload.

-- Or one empty partition would hold back every stream's silence alerts.
SET 'table.exec.source.idle-timeout' = '1 min';

-- Kafka keeps order within a partition, so all of a stream's messages must go to one.
-- The key sees to that where one topic feeds a stream. Where several do, as with Sparkplug or a
-- side topic, the producer must choose the partition. Adding partitions moves the keys.
CREATE TABLE messages (
  topic STRING,
  payload STRING,  -- BYTES for binary payloads, such as Sparkplug's.
  arrival TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
  -- Silence is judged by the watermark. It stands still while no message at all comes.
  WATERMARK FOR arrival AS arrival - INTERVAL '5' SECOND
) WITH (
  'connector' = 'kafka',
  'topic' = 'mqtt-messages',
  'properties.bootstrap.servers' = 'kafka:9092',
  'properties.group.id' = 'streamphi',
  'properties.isolation.level' = 'read_committed',
  -- Only for a first start. After that, the offsets come from Flink's state.
  'scan.startup.mode' = 'earliest-offset',
  'key.format' = 'raw',
  'key.fields' = 'topic',
  'value.format' = 'raw',
  'value.fields-include' = 'EXCEPT_KEY'
);

-- A consumer with isolation.level=read_committed sees each output once, at the next checkpoint.
CREATE TABLE outputs (
  topic STRING,
  payload STRING
) WITH (
  'connector' = 'kafka',
  'topic' = 'streamphi-outputs',
  'properties.bootstrap.servers' = 'kafka:9092',
  'key.format' = 'raw',
  'key.fields' = 'topic',
  'value.format' = 'raw',
  'value.fields-include' = 'EXCEPT_KEY',
  'sink.delivery-guarantee' = 'exactly-once',
  -- Each job on a Kafka cluster needs a prefix of its own.
  'sink.transactional-id-prefix' = 'streamphi',
  -- The most that a broker allows by default (transaction.max.timeout.ms). If the job crashes and
  -- stays down for longer, Kafka drops the last checkpoint's outputs: raise both to be safe.
  'properties.transaction.timeout.ms' = '900000'
);
