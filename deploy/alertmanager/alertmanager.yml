# For the Compose file. Give the receiver `people` your mail, chat or pager:
# https://prometheus.io/docs/alerting/latest/configuration/#receiver
route:
  receiver: people
  group_by: [alertname, stream]
  routes:
    # These rules of Prometheus repeat what streamphi sends itself, with less detail.
    - receiver: nobody
      matchers:
        - alert_id=""
        - alertname=~"Streamphi(TargetLikely|Overdue|PatternMatched|SessionsAbnormal|NewNormal|ReadingAbnormal|RateUnusual|NewSymbols)"

receivers:
  - name: people
  - name: nobody
