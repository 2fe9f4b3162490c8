# For the Compose file. Elsewhere, take rules.yml and keep the job's name, which StreamphiDown needs.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: streamphi
    authorization:
      credentials_file: /tmp/streamphi-token  # Holds http.token. Empty if there is none.
    static_configs:
      - targets: ["streamphi:16180"]
