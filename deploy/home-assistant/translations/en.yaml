configuration:
  listen_seconds:
    name: Seconds to listen
    description: How long the app listens to your devices before it writes its first config.
  topics:
    name: Topics
    description: MQTT topic filters to listen to, such as zigbee2mqtt/#. Leave it empty for all.
