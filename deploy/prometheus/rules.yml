# Test with: promtool test rules rules.test.yml
groups:
  - name: streamphi.records
    rules:
      - record: stream:streamphi_events:rate5m
        expr: rate(streamphi_events_total[5m])

      # Bits an event. The filters leave a gap, not NaN, while a stream has no events.
      - record: stream:streamphi_log_loss:mean5m
        expr: rate(streamphi_surprise_total[5m]) / (rate(streamphi_judged_events_total[5m]) > 0)

      - record: stream:streamphi_log_loss:mean1h
        expr: rate(streamphi_surprise_total[1h]) / (rate(streamphi_judged_events_total[1h]) > 0)

      # 1 is no surprise at all, 0 is no better than symbol frequencies alone.
      - record: stream:streamphi_skill:ratio1h
        expr: 1 - rate(streamphi_surprise_total[1h]) / (rate(streamphi_baseline_surprise_total[1h]) > 0)

      # The reasons left out are those that a config asks for, and harmless repeats.
      - record: reason:streamphi_faulty_skips:rate10m
        expr: >-
          rate(streamphi_messages_skipped_total{reason!~"bad_quality|birth|bounce|death|duplicate_id|excluded|filtered|held|historical|ignored|no_input|no_match|other_message|no_metrics|other_sparkplug|outdated|own_output|redelivered|restart|retained|stale_death|unchanged|waiting"}[10m])

  - name: streamphi.daemon
    rules:
      - alert: StreamphiDown
        expr: up{job="streamphi"} == 0 or absent(up{job="streamphi"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: streamphi is down
          description: Prometheus can't scrape it. Events wait at the broker, up to its queue limit.

      - alert: StreamphiDisconnected
        expr: streamphi_mqtt_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: streamphi has no broker
          description: "/readyz on {{ $labels.instance }} gives the cause."

      - alert: StreamphiRefused
        expr: increase(streamphi_mqtt_refusals_total[10m]) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The broker refuses streamphi
          description: "A {{ $labels.kind }} was refused. Check the login and the broker's access list."

      - alert: StreamphiBacklog
        expr: streamphi_backlog_messages > 1000 or increase(streamphi_reading_pauses_total[2m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: streamphi is falling behind
          description: Messages come faster than it learns. Batch events, or split the topics between replicas.

      - alert: StreamphiSkipping
        expr: >-
          reason:streamphi_faulty_skips:rate10m
            > ignoring (reason) group_left () 0.01 * rate(streamphi_messages_received_total[10m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: streamphi skips over 1% of its messages
          description: "The reason is {{ $labels.reason }}. `streamphi check` shows which messages."

      - alert: StreamphiLostEvents
        expr: delta(streamphi_events_lost[1h]) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A fault in streamphi kept events from being learnt
          description: The log has the fault and the stream. Please report it.

      - alert: StreamphiStoreFailing
        expr: streamphi_store_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: streamphi can't write or read its state
          description: Its log and /readyz give the cause, such as a full disk. It keeps trying.

      - alert: StreamphiReplicaConflict
        expr: streamphi_stream_conflicts > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Two replicas claim one stream
          description: "The log of {{ $labels.instance }} names it. Give the replicas disjoint topics."

      - alert: StreamphiStreamUnreadable
        expr: streamphi_streams_unreadable > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A stream can't be loaded
          description: "Its events are kept, but it learns and warns of nothing. The log of {{ $labels.instance }} says why."

      - alert: StreamphiAlertmanagerFailing
        expr: streamphi_alertmanager_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: streamphi can't send alerts to Alertmanager
          description: "The log of {{ $labels.instance }} says why. Those that stand are sent once it can."

      - alert: StreamphiReloadRefused
        expr: increase(streamphi_reloads_total{result="refused"}[15m]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: streamphi refused a new config
          description: "The old one stayed, and a restart with the new one would fail. The log of {{ $labels.instance }} says why."

  - name: streamphi.streams
    rules:
      - alert: StreamphiStreamSilent
        expr: >-
          (
            sum without (kind, target) (streamphi_alerts_standing{kind="silence"}) > 0
            or time() - streamphi_last_event_timestamp_seconds > 86400
          )
          and ignoring (stream) streamphi_mqtt_connected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A stream is silent
          description: "{{ $labels.stream }} has been silent for unusually long, or for a day."

      # Symbols and keys are no labels, so the alert's message has to name them.
      - alert: StreamphiOverdue
        expr: >-
          sum without (kind) (streamphi_alerts_standing{kind="overdue"}) > 0
          and ignoring (stream) streamphi_mqtt_connected == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A key has stalled, or a regular symbol has stopped
          description: "{{ $labels.stream }} has {{ $value }} overdue. Its page and its alerts topic name them."

      - alert: StreamphiPatternMatched
        expr: increase(streamphi_pattern_matches_total[10m]) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: A pattern matched
          description: "{{ $labels.pattern }} matched on {{ $labels.stream }} in the last 10 minutes."

      # A few abnormal sessions are usual, so this asks for a number and for a share.
      - alert: StreamphiSessionsAbnormal
        expr: >-
          increase(streamphi_sessions_flagged_total[30m]) >= 5
          and increase(streamphi_sessions_flagged_total[30m]) > 0.05 * increase(streamphi_sessions_judged_total[30m])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Many sessions are abnormal
          description: "Over 5% of the sessions of {{ $labels.stream }} were flagged in the last half hour. /api/alerts says which, and why."

      # It is flagged no longer, so a lasting fault would otherwise pass for mended.
      - alert: StreamphiNewNormal
        expr: sum without (kind) (increase(streamphi_alerts_total{kind="new_normal"}[1h])) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: A lasting change became the new normal
          description: "{{ $labels.stream }} no longer flags it. Its page says what changed. Check that it is no fault."

      - alert: StreamphiReadingAbnormal
        expr: sum without (kind) (streamphi_alerts_standing{kind="reading"}) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: Readings are abnormal
          description: "{{ $labels.stream }} has abnormal readings. Its page and its alerts topic name them."

      - alert: StreamphiRateUnusual
        expr: >-
          sum without (kind) (streamphi_alerts_standing{kind="rate"}) > 0
          and ignoring (stream) streamphi_mqtt_connected == 1
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: Events come far more or less often than usual
          description: "{{ $labels.stream }} has an unusual rate. Its page and its alerts topic say of what."

      - alert: StreamphiNewSymbols
        expr: sum without (kind) (increase(streamphi_alerts_total{kind="new_symbol"}[10m])) > 0
        for: 0m
        labels: {severity: info}
        annotations:
          summary: Symbols came that were never seen
          description: "{{ $labels.stream }} had new symbols. Its page and its alerts topic name them."

      # Against the day before the last hour, so that an incident does not raise its own bar.
      - alert: StreamphiSurpriseHigh
        expr: >-
          rate(streamphi_surprise_total[30m]) / rate(streamphi_judged_events_total[30m])
            > 0.5 + 2 * rate(streamphi_surprise_total[1d] offset 1h) / rate(streamphi_judged_events_total[1d] offset 1h)
          and increase(streamphi_events_total[30m]) >= 30
          and streamphi_warming_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A stream is far more surprising than usual
          description: "The log loss of {{ $labels.stream }} is over twice that of the day before."

      - alert: StreamphiWorseThanBaseline
        expr: >-
          increase(streamphi_surprise_total[1h])
            > 1.1 * increase(streamphi_baseline_surprise_total[1h]) + 10
          and increase(streamphi_events_total[1h]) >= 100
          and streamphi_warming_up == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Predictions are worse than the baseline
          description: "Symbol frequencies alone predict {{ $labels.stream }} better."

      # A young stream's map grows by many switches, so the stream must have gained under 10%.
      - alert: StreamphiMapFlapping
        expr: >-
          increase(streamphi_map_switches_total{stream!="#other"}[1h]) > 10
          and increase(streamphi_events_total[1h]) < 0.1 * streamphi_events_total
        for: 30m
        labels: {severity: info}
        annotations:
          summary: A stream's map keeps switching
          description: "{{ $labels.stream }} has rival maps of like Cost. Raise its switch_margin_bits."

      # The target's own threshold and hold decide, so there is no further wait here.
      - alert: StreamphiTargetLikely
        expr: sum without (kind) (streamphi_alerts_standing{kind="target"}) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: A target is likely
          description: "{{ $labels.target }} on {{ $labels.stream }} is over its threshold."
