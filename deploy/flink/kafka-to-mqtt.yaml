# For Bento 1.21 or later. Publishes the table `outputs` of kafka.sql, as a daemon would have.
input:
  kafka_franz:
    seed_brokers: ["kafka:9092"]
    topics: [streamphi-outputs]
    consumer_group: streamphi-to-mqtt
    transaction_isolation_level: read_committed  # Or a failure of the job would double outputs.

output:
  mqtt:
    urls: ["tcp://mosquitto:1883"]
    client_id: streamphi-from-kafka
    topic: ${! @kafka_key }
    qos: 1
    retained_interpolated: ${! !@kafka_key.string().has_prefix("streamphi/alerts/") }
    max_in_flight: 1  # With more, an older prediction may end up as the retained one.
