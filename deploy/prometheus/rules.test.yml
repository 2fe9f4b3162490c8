# Each alert has a series that fires it and at least one, named for why, that must stay quiet.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: records
    interval: 1m
    input_series:
      - {series: 'streamphi_events_total{stream="a"}', values: 0+120x70}
      - {series: 'streamphi_judged_events_total{stream="a"}', values: 0+120x70}
      - {series: 'streamphi_surprise_total{stream="a"}', values: 0+60x70}
      - {series: 'streamphi_baseline_surprise_total{stream="a"}', values: 0+240x70}
      - {series: 'streamphi_events_total{stream="idle"}', values: 9x70}
      - {series: 'streamphi_judged_events_total{stream="idle"}', values: 9x70}
      - {series: 'streamphi_surprise_total{stream="idle"}', values: 9x70}
      - {series: 'streamphi_baseline_surprise_total{stream="idle"}', values: 9x70}
    promql_expr_test:
      - expr: round(stream:streamphi_events:rate5m, 0.25)
        eval_time: 70m
        exp_samples: [{labels: '{stream="a"}', value: 2}, {labels: '{stream="idle"}', value: 0}]
      - expr: round(stream:streamphi_log_loss:mean5m, 0.125)
        eval_time: 70m
        exp_samples: [{labels: '{stream="a"}', value: 0.5}]
      - expr: round(stream:streamphi_log_loss:mean1h, 0.125)
        eval_time: 70m
        exp_samples: [{labels: '{stream="a"}', value: 0.5}]
      - expr: round(stream:streamphi_skill:ratio1h, 0.125)
        eval_time: 70m
        exp_samples: [{labels: '{stream="a"}', value: 0.75}]

  - name: down
    interval: 1m
    input_series:
      - {series: 'up{job="streamphi", instance="a"}', values: 1 1 0 1 1 0 0 0 0}
    alert_rule_test:
      - {alertname: StreamphiDown, eval_time: 2m, exp_alerts: []}
      - alertname: StreamphiDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamphi, instance: a}
            exp_annotations: &down
              summary: streamphi is down
              description: Prometheus can't scrape it. Events wait at the broker, up to its queue limit.
      - alertname: StreamphiDown
        eval_time: 30m
        exp_alerts: [{exp_labels: {severity: critical, job: streamphi}, exp_annotations: *down}]

  - name: the broker and the store
    interval: 1m
    input_series:
      - {series: 'streamphi_mqtt_connected{instance="a"}', values: 1 0x10}
      - {series: 'streamphi_mqtt_connected{instance="blip"}', values: 1x7 0 0 0 1}
      - {series: 'streamphi_mqtt_refusals_total{kind="publish"}', values: 0+1x10}
      - {series: 'streamphi_mqtt_refusals_total{kind="login"}', values: 3x10}
      - {series: streamphi_events_lost, values: 3x5 4x5}
      - {series: 'streamphi_store_healthy{instance="a"}', values: 1x5 0x5}
      - {series: 'streamphi_store_healthy{instance="well"}', values: 1x10}
      - {series: 'streamphi_stream_conflicts{instance="a"}', values: 0x5 1x5}
      - {series: 'streamphi_stream_conflicts{instance="alone"}', values: 0x10}
    alert_rule_test:
      - {alertname: StreamphiDisconnected, eval_time: 3m, exp_alerts: []}
      - alertname: StreamphiDisconnected
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: streamphi has no broker
              description: /readyz on a gives the cause.
      - {alertname: StreamphiRefused, eval_time: 0m, exp_alerts: []}
      - alertname: StreamphiRefused
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, kind: publish}
            exp_annotations:
              summary: The broker refuses streamphi
              description: A publish was refused. Check the login and the broker's access list.
      - {alertname: StreamphiLostEvents, eval_time: 4m, exp_alerts: []}
      - alertname: StreamphiLostEvents
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A fault in streamphi kept events from being learnt
              description: The log has the fault and the stream. Please report it.
      - {alertname: StreamphiStoreFailing, eval_time: 5m, exp_alerts: []}
      - alertname: StreamphiStoreFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: streamphi can't write or read its state
              description: Its log and /readyz give the cause, such as a full disk. It keeps trying.
      - {alertname: StreamphiReplicaConflict, eval_time: 5m, exp_alerts: []}
      - alertname: StreamphiReplicaConflict
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Two replicas claim one stream
              description: The log of a names it. Give the replicas disjoint topics.

  - name: backlog and skips
    interval: 1m
    input_series:
      - {series: 'streamphi_backlog_messages{instance="a"}', values: 5000x30}
      - {series: 'streamphi_backlog_messages{instance="burst"}', values: 3x25 9000x4}
      - {series: 'streamphi_reading_pauses_total{instance="b"}', values: 0+5x30}
      - {series: 'streamphi_messages_received_total{instance="a"}', values: 0+1000x30}
      - {series: 'streamphi_messages_skipped_total{instance="a", reason="invalid_json"}', values: 0+50x30}
      - {series: 'streamphi_messages_skipped_total{instance="a", reason="unchanged"}', values: 0+900x30}
      - {series: 'streamphi_messages_skipped_total{instance="a", reason="other_message"}', values: 0+40x30}
      - {series: 'streamphi_messages_skipped_total{instance="a", reason="empty"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: StreamphiBacklog, eval_time: 5m, exp_alerts: []}
      - alertname: StreamphiBacklog
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: &behind
              summary: streamphi is falling behind
              description: Messages come faster than it learns. Batch events, or split the topics between replicas.
          - {exp_labels: {severity: warning, instance: b}, exp_annotations: *behind}
      - {alertname: StreamphiSkipping, eval_time: 10m, exp_alerts: []}
      - alertname: StreamphiSkipping
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: invalid_json}
            exp_annotations:
              summary: streamphi skips over 1% of its messages
              description: The reason is invalid_json. `streamphi check` shows which messages.

  - name: silence and targets
    interval: 1m
    input_series:
      - {series: 'streamphi_mqtt_connected{instance="a"}', values: 1x20}
      - {series: 'streamphi_mqtt_connected{instance="cut_off"}', values: 0x20}
      - {series: 'streamphi_alerts_standing{instance="a", stream="door", kind="silence"}', values: _x5 1x15}
      - {series: 'streamphi_alerts_standing{instance="cut_off", stream="gate", kind="silence"}', values: 1x20}
      - {series: 'streamphi_alerts_standing{instance="a", stream="only_odd", kind="unusual"}', values: 1x20}
      - {series: 'streamphi_last_event_timestamp_seconds{instance="a", stream="attic"}', values: -86000x20}
      - {series: 'streamphi_last_event_timestamp_seconds{instance="a", stream="busy"}', values: 0+60x20}
      - {series: 'streamphi_alerts_standing{instance="a", stream="line", kind="target", target="jam"}', values: _x10 1x10}
    alert_rule_test:
      - {alertname: StreamphiStreamSilent, eval_time: 6m, exp_alerts: []}
      - alertname: StreamphiStreamSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: door}
            exp_annotations:
              summary: A stream is silent
              description: door has been silent for unusually long, or for a day.
          - exp_labels: {severity: warning, instance: a, stream: attic}
            exp_annotations:
              summary: A stream is silent
              description: attic has been silent for unusually long, or for a day.
      - {alertname: StreamphiTargetLikely, eval_time: 6m, exp_alerts: []}
      - alertname: StreamphiTargetLikely
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: line, target: jam}
            exp_annotations:
              summary: A target is likely
              description: jam on line is over its threshold.

  - name: unreadable streams and reloads
    interval: 1m
    input_series:
      - {series: 'streamphi_streams_unreadable{instance="a"}', values: 0x5 2x30}
      - {series: 'streamphi_streams_unreadable{instance="well"}', values: 0x35}
      - {series: 'streamphi_reloads_total{instance="a", result="refused"}', values: 0x5 1x30}
      - {series: 'streamphi_reloads_total{instance="well", result="applied"}', values: 0x5 1x30}
    alert_rule_test:
      - {alertname: StreamphiStreamUnreadable, eval_time: 5m, exp_alerts: []}
      - alertname: StreamphiStreamUnreadable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: A stream can't be loaded
              description: Its events are kept, but it learns and warns of nothing. The log of a says why.
      - alertname: StreamphiReloadRefused
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, result: refused}
            exp_annotations:
              summary: streamphi refused a new config
              description: The old one stayed, and a restart with the new one would fail. The log of a says why.
      - {alertname: StreamphiReloadRefused, eval_time: 30m, exp_alerts: []}

  - name: overdue
    interval: 1m
    input_series:
      - {series: 'streamphi_mqtt_connected{instance="a"}', values: 1x20}
      - {series: 'streamphi_mqtt_connected{instance="cut_off"}', values: 0x20}
      - {series: 'streamphi_alerts_standing{instance="a", stream="house", kind="overdue"}', values: _x5 2x15}
      - {series: 'streamphi_alerts_standing{instance="a", stream="came_after_all", kind="overdue"}', values: _x10 1 1 stale}
      - {series: 'streamphi_alerts_standing{instance="a", stream="only_odd", kind="unusual"}', values: 1x20}
      - {series: 'streamphi_alerts_standing{instance="cut_off", stream="gate", kind="overdue"}', values: 1x20}
    alert_rule_test:
      - {alertname: StreamphiOverdue, eval_time: 6m, exp_alerts: []}
      - alertname: StreamphiOverdue
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: house}
            exp_annotations:
              summary: A key has stalled, or a regular symbol has stopped
              description: house has 2 overdue. Its page and its alerts topic name them.

  - name: patterns
    interval: 1m
    input_series:
      - {series: 'streamphi_pattern_matches_total{stream="line", pattern="flood"}', values: 0x5 1x25}
      - {series: 'streamphi_pattern_matches_total{stream="line", pattern="long_ago"}', values: 7x30}
      - {series: 'streamphi_pattern_matches_total{stream="restarted", pattern="flood"}', values: 7 7 stale _ 7x26}
    alert_rule_test:
      - {alertname: StreamphiPatternMatched, eval_time: 5m, exp_alerts: []}
      - alertname: StreamphiPatternMatched
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, stream: line, pattern: flood}
            exp_annotations:
              summary: A pattern matched
              description: flood matched on line in the last 10 minutes.
      - {alertname: StreamphiPatternMatched, eval_time: 20m, exp_alerts: []}

  # Three hours at 1 bit an event, and then two at 4, against a baseline of 2.
  - name: surprise
    interval: 1m
    input_series:
      - {series: 'streamphi_events_total{stream="odd"}', values: 0+60x300}
      - {series: 'streamphi_judged_events_total{stream="odd"}', values: 0+60x300}
      - {series: 'streamphi_surprise_total{stream="odd"}', values: 0+60x180 11040+240x119}
      - {series: 'streamphi_baseline_surprise_total{stream="odd"}', values: 0+120x300}
      - {series: 'streamphi_warming_up{stream="odd"}', values: 0x300}
      - {series: 'streamphi_events_total{stream="noise"}', values: 0+60x300}
      - {series: 'streamphi_judged_events_total{stream="noise"}', values: 0+60x300}
      - {series: 'streamphi_surprise_total{stream="noise"}', values: 0+303x300}
      - {series: 'streamphi_baseline_surprise_total{stream="noise"}', values: 0+300x300}
      - {series: 'streamphi_warming_up{stream="noise"}', values: 0x300}
      - {series: 'streamphi_events_total{stream="too_few"}', values: 0+0.5x300}
      - {series: 'streamphi_judged_events_total{stream="too_few"}', values: 0+0.5x300}
      - {series: 'streamphi_surprise_total{stream="too_few"}', values: 0+0.5x180 95+5x119}
      - {series: 'streamphi_baseline_surprise_total{stream="too_few"}', values: 0+1x300}
      - {series: 'streamphi_warming_up{stream="too_few"}', values: 0x300}
    alert_rule_test:
      - {alertname: StreamphiSurpriseHigh, eval_time: 180m, exp_alerts: []}
      - alertname: StreamphiSurpriseHigh
        eval_time: 220m
        exp_alerts:
          - exp_labels: {severity: warning, stream: odd}
            exp_annotations:
              summary: A stream is far more surprising than usual
              description: The log loss of odd is over twice that of the day before.
      - {alertname: StreamphiWorseThanBaseline, eval_time: 180m, exp_alerts: []}
      - alertname: StreamphiWorseThanBaseline
        eval_time: 300m
        exp_alerts:
          - exp_labels: {severity: warning, stream: odd}
            exp_annotations:
              summary: Predictions are worse than the baseline
              description: Symbol frequencies alone predict odd better.

  - name: flapping
    interval: 1m
    input_series:
      - {series: 'streamphi_events_total{stream="torn"}', values: 1000000+60x90}
      - {series: 'streamphi_map_switches_total{stream="torn"}', values: 0+1x90}
      - {series: 'streamphi_events_total{stream="young"}', values: 0+60x90}
      - {series: 'streamphi_map_switches_total{stream="young"}', values: 0+1x90}
      - {series: 'streamphi_events_total{stream="settled"}', values: 1000000+60x90}
      - {series: 'streamphi_map_switches_total{stream="settled"}', values: 40x45 41x45}
    alert_rule_test:
      - {alertname: StreamphiMapFlapping, eval_time: 20m, exp_alerts: []}
      - alertname: StreamphiMapFlapping
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: info, stream: torn}
            exp_annotations:
              summary: A stream's map keeps switching
              description: torn has rival maps of like Cost. Raise its switch_margin_bits.

  - name: sessions
    interval: 1m
    input_series:
      - {series: 'streamphi_sessions_judged_total{stream="shop"}', values: 0+100x150}
      - {series: 'streamphi_sessions_flagged_total{stream="shop"}', values: 0x30 10+10x30 310x90}
      - {series: 'streamphi_alerts_total{stream="shop",kind="new_normal"}', values: 2x60 3x90}
      - {series: 'streamphi_sessions_judged_total{stream="usual_share"}', values: 0+100x150}
      - {series: 'streamphi_sessions_flagged_total{stream="usual_share"}', values: 0+3x150}
      - {series: 'streamphi_sessions_judged_total{stream="one_of_two"}', values: 0x45 2x105}
      - {series: 'streamphi_sessions_flagged_total{stream="one_of_two"}', values: 0x45 1x105}
    alert_rule_test:
      - {alertname: StreamphiSessionsAbnormal, eval_time: 30m, exp_alerts: []}
      - alertname: StreamphiSessionsAbnormal
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, stream: shop}
            exp_annotations:
              summary: Many sessions are abnormal
              description: Over 5% of the sessions of shop were flagged in the last half hour. /api/alerts says which, and why.
      - {alertname: StreamphiSessionsAbnormal, eval_time: 90m, exp_alerts: []}
      - {alertname: StreamphiNewNormal, eval_time: 55m, exp_alerts: []}
      - alertname: StreamphiNewNormal
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, stream: shop}
            exp_annotations:
              summary: A lasting change became the new normal
              description: shop no longer flags it. Its page says what changed. Check that it is no fault.
      - {alertname: StreamphiNewNormal, eval_time: 130m, exp_alerts: []}

  - name: readings, rates, new symbols and Alertmanager
    interval: 1m
    input_series:
      - {series: 'streamphi_mqtt_connected{instance="a"}', values: 1x20}
      - {series: 'streamphi_mqtt_connected{instance="cut_off"}', values: 0x20}
      - {series: 'streamphi_alerts_standing{instance="a", stream="pump", kind="reading"}', values: _x5 1x15}
      - {series: 'streamphi_alerts_standing{instance="a", stream="auth", kind="rate"}', values: _x5 1x15}
      - {series: 'streamphi_alerts_standing{instance="cut_off", stream="gate", kind="rate"}', values: 1x20}
      - {series: 'streamphi_alerts_total{stream="auth", kind="new_symbol"}', values: 2x5 3x15}
      - {series: 'streamphi_alerts_total{stream="only_odd", kind="unusual"}', values: 0+1x20}
      - {series: 'streamphi_alertmanager_failing{instance="a"}', values: 1x20}
      - {series: 'streamphi_alertmanager_failing{instance="blip"}', values: 0x7 1 1 1 0x10}
    alert_rule_test:
      - {alertname: StreamphiReadingAbnormal, eval_time: 3m, exp_alerts: []}
      - alertname: StreamphiReadingAbnormal
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: pump}
            exp_annotations:
              summary: Readings are abnormal
              description: pump has abnormal readings. Its page and its alerts topic name them.
      - {alertname: StreamphiRateUnusual, eval_time: 3m, exp_alerts: []}
      - alertname: StreamphiRateUnusual
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: auth}
            exp_annotations:
              summary: Events come far more or less often than usual
              description: auth has an unusual rate. Its page and its alerts topic say of what.
      - {alertname: StreamphiNewSymbols, eval_time: 19m, exp_alerts: []}
      - alertname: StreamphiNewSymbols
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: info, stream: auth}
            exp_annotations:
              summary: Symbols came that were never seen
              description: auth had new symbols. Its page and its alerts topic name them.
      - {alertname: StreamphiAlertmanagerFailing, eval_time: 3m, exp_alerts: []}
      - alertname: StreamphiAlertmanagerFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: streamphi can't send alerts to Alertmanager
              description: The log of a says why. Those that stand are sent once it can.
