# streamphi with a broker, Prometheus, Alertmanager and Grafana: docker compose -f deploy/compose.yaml up -d
# Every port is published on this machine's loopback alone. See docs/deployment.md to open one.
name: streamphi

services:
  mosquitto:
    image: eclipse-mosquitto:2.0.22
    restart: unless-stopped
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - mosquitto:/mosquitto/data

  streamphi:
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    depends_on: [mosquitto]
    ports: ["127.0.0.1:16180:16180"]
    environment:
      STREAMPHI_MQTT_URL: mqtt://mosquitto:1883
      # Right only while the port is on loopback. A token, once set, is asked for all the same.
      STREAMPHI_HTTP_OPEN: "true"
      STREAMPHI_HTTP_TOKEN: ${STREAMPHI_HTTP_TOKEN:-}
      STREAMPHI_HTTP_ALLOWED_HOSTS: '["streamphi"]'  # The name by which Prometheus scrapes it.
      STREAMPHI_ALERTS_ALERTMANAGER: http://alertmanager:9093
      TZ: ${TZ:-UTC}
      # STREAMPHI_CONFIG: /etc/streamphi.toml
    volumes:
      - state:/var/lib/streamphi
      # - ./streamphi.toml:/etc/streamphi.toml:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 2g
    stop_grace_period: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    environment:
      STREAMPHI_HTTP_TOKEN: ${STREAMPHI_HTTP_TOKEN:-}
    # Prometheus reads no variables in a scrape config, so the token goes to it through a file.
    entrypoint:
      - /bin/sh
      - -c
      - printf %s "$$STREAMPHI_HTTP_TOKEN" >/tmp/streamphi-token && exec prometheus "$$@"
      - prometheus
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    tmpfs: [/tmp]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager

  grafana:
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamphi.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  alertmanager:
  grafana:
  mosquitto:
  prometheus:
  state:
