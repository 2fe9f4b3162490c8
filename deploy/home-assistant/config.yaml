name: streamphi
slug: streamphi
version: "0.3.0"
description: Learns your home's routine from MQTT, and tells you what is unusual or has stopped
arch: [aarch64, amd64]  # numba has no wheels for 32-bit machines.
homeassistant: "2024.11.0"  # The first with device discovery.
services: ["mqtt:need"]
map:
  - type: addon_config
    path: /config
    read_only: false
ingress: true
ingress_port: 16180
panel_icon: mdi:chart-timeline-variant
backup: cold  # A copy of a database that is being written may not open.
timeout: 60  # Seconds to store what was learnt, on stopping.
options:
  listen_seconds: 120
  topics: []
schema:
  listen_seconds: int(1,86400)
  topics: [str]
