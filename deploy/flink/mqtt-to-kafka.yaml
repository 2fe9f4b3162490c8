# For Bento. Copies MQTT's messages into the table `messages` of kafka.sql.
input:
  mqtt:
    urls: ["tcp://mosquitto:1883"]
    client_id: streamphi-to-kafka
    topics:
      - streamphi/events/#  # Add the topics of your [[inputs]].
      - $SYS/broker/uptime  # Mosquitto's heartbeat. It lets time pass while all streams are quiet.
    qos: 1
    clean_session: false  # The broker keeps messages while the bridge is down.

pipeline:
  threads: 1  # With more, one message may overtake another.
  processors:
    # A retained message comes again at each subscription, and is no event.
    - mapping: root = if @mqtt_retained { deleted() }

output:
  kafka_franz:
    seed_brokers: ["kafka:9092"]
    topic: mqtt-messages
    key: ${! @mqtt_topic }
    max_in_flight: 1  # Likewise.
    batching: {count: 1000, period: 50ms}
