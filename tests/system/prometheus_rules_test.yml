# For `promtool test rules`.
rule_files:
  - ../../conf/prometheus/perfgauge.rules.yml

tests:
  - name: unreachable or stopped, but not restarted or another job
    interval: 1m
    input_series:
      - series: 'up{job="perfgauge",instance="a"}'
        values: 1 0x20
      - series: 'up{job="perfgauge",instance="restarted"}'
        values: 1 0 0 1x20
      - series: 'up{job="node",instance="c"}'
        values: 0x20
      - series: 'perfgauge_agent_up{job="node",instance="b"}'
        values: 1 0x20
    alert_rule_test:
      - eval_time: 5m
        alertname: PerfgaugeDown
      - eval_time: 7m
        alertname: PerfgaugeDown
        exp_alerts:
          - exp_labels: {instance: a, job: perfgauge, severity: warning}
            exp_annotations:
              summary: "perfgauge is down on a"
              description: &PerfgaugeDown "It cannot be reached, was stopped, or delivers no windows. Run `perfgauge doctor` there."
          - exp_labels: {instance: b, job: node, severity: warning}
            exp_annotations:
              summary: "perfgauge is down on b"
              description: *PerfgaugeDown

  - name: a textfile that stands still, even from before the first window
    interval: 1m
    input_series:
      - series: 'perfgauge_window_end_timestamp_seconds{instance="bad"}'
        values: 60x20
      - series: 'perfgauge_window_end_timestamp_seconds{instance="good"}'
        values: 0+60x20
      - series: 'perfgauge_window_end_timestamp_seconds{instance="stopped"}'
        values: 60x20
      - series: 'perfgauge_agent_up{instance="stopped"}'
        values: 0x20
      - series: 'perfgauge_start_timestamp_seconds{instance="bad"}'
        values: 0x20
      - series: 'perfgauge_start_timestamp_seconds{instance="good"}'
        values: 0x20
      - series: 'perfgauge_start_timestamp_seconds{instance="early"}'
        values: 0x20
      - series: 'perfgauge_interval_seconds{instance="bad"}'
        values: 60x20
      - series: 'perfgauge_interval_seconds{instance="good"}'
        values: 60x20
      - series: 'perfgauge_interval_seconds{instance="stopped"}'
        values: 60x20
      - series: 'perfgauge_interval_seconds{instance="early"}'
        values: 60x20
    alert_rule_test:
      - eval_time: 5m
        alertname: PerfgaugeStale
      - eval_time: 10m
        alertname: PerfgaugeStale
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "perfgauge's numbers from bad are 9m 0s old"
              description: &PerfgaugeStale "The agent was killed or hangs, or the node's clock is behind. Run `perfgauge doctor` there."
          - exp_labels: {instance: early, severity: warning}
            exp_annotations:
              summary: "perfgauge's numbers from early are 10m 0s old"
              description: *PerfgaugeStale

  - name: a regression, with names and without, until it closes
    interval: 1m
    input_series:
      - series: 'perfgauge_regression_start_timestamp_seconds{instance="a",severity="critical",metric="ipc",workload="web.service",function="parse"}'
        values: _ _ 60 60 stale
      - series: 'perfgauge_regression_start_timestamp_seconds{instance="b",severity="warning",metric="ipc"}'
        values: _ _ 60 60 stale
    alert_rule_test:
      - eval_time: 1m
        alertname: PerfgaugeRegression
      - eval_time: 2m
        alertname: PerfgaugeRegression
        exp_alerts:
          - exp_labels: {instance: a, severity: critical, metric: ipc, workload: web.service, function: parse}
            exp_annotations:
              summary: "Regression on a: ipc of web.service in parse"
              description: &PerfgaugeRegression "It began at 1970-01-01 00:01:00 +0000 UTC. `perfgauge alerts` there has the evidence."
          - exp_labels: {instance: b, severity: warning, metric: ipc}
            exp_annotations:
              summary: "Regression on b: ipc"
              description: *PerfgaugeRegression
      - eval_time: 4m
        alertname: PerfgaugeRegression

  - name: lasting losses, but not one restart of the profiler
    interval: 1m
    input_series:
      - series: 'perfgauge_agent_lost_samples_ratio{instance="bad"}'
        values: 0.25x30
      - series: 'perfgauge_agent_lost_samples_ratio{instance="good"}'
        values: 0x4 1 0x30
    alert_rule_test:
      - eval_time: 14m
        alertname: PerfgaugeSamplesLost
      - eval_time: 21m
        alertname: PerfgaugeSamplesLost
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "perfgauge loses 25% of its samples on bad"
              description: "Lower the profile's `frequency` or `stack_size`. At 100% the profiler is failing: see `perfgauge status`."

  - name: a trouble that lasts, but not one that fills a window of 5 minutes
    interval: 1m
    input_series:
      - series: 'perfgauge_agent_troubles{instance="bad"}'
        values: 0 1x7 2x20
      - series: 'perfgauge_agent_troubles{instance="good"}'
        values: 0 1x4 0x7 1x4 0x20
    alert_rule_test:
      - eval_time: 15m
        alertname: PerfgaugeTroubles
      - eval_time: 17m
        alertname: PerfgaugeTroubles
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "perfgauge has troubles on bad"
              description: "A part of it fails or hangs, or it cannot keep its CPU budget. `perfgauge status` there names the cause."

  - name: a rate that stays lowered, but not one that recovers
    interval: 1m
    input_series:
      - series: 'perfgauge_agent_sampling_ratio{instance="bad"}'
        values: 0.25x70
      - series: 'perfgauge_agent_sampling_ratio{instance="good"}'
        values: 0.25x30 1x40
    alert_rule_test:
      - eval_time: 59m
        alertname: PerfgaugeSamplingLowered
      - eval_time: 61m
        alertname: PerfgaugeSamplingLowered
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations:
              summary: "perfgauge samples at 25% of its rate on bad"
              description: "Its profiles are coarser. Raise `cpu_budget`, or lower the profile's `frequency`."

  - name: low coverage, but not a pause
    interval: 1m
    input_series:
      - series: 'perfgauge_agent_coverage_ratio{instance="bad"}'
        values: 0.03x70
      - series: 'perfgauge_agent_coverage_ratio{instance="good"}'
        values: 0.5x70
      - series: 'perfgauge_agent_coverage_ratio{instance="paused"}'
        values: 0x70
      - series: 'perfgauge_metric_coverage_ratio{instance="paused",metric="ipc",state="paused"}'
        values: 0x70
      - series: 'perfgauge_metric_coverage_ratio{instance="paused",metric="cycles",state="paused"}'
        values: 0x70
    alert_rule_test:
      - eval_time: 59m
        alertname: PerfgaugeLowCoverage
      - eval_time: 61m
        alertname: PerfgaugeLowCoverage
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations:
              summary: "perfgauge counts only 3% of the time on bad"
              description: "That is too little to find regressions in. `perfgauge status` says whether another tool has the counters."

  - name: history that stays behind
    interval: 1m
    input_series:
      - series: 'perfgauge_agent_unstored_windows{instance="bad"}'
        values: 0+1x30
      - series: 'perfgauge_agent_unstored_windows{instance="good"}'
        values: 0 1 2 0x30
    alert_rule_test:
      - eval_time: 15m
        alertname: PerfgaugeHistoryFailing
      - eval_time: 20m
        alertname: PerfgaugeHistoryFailing
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "perfgauge has not stored 20 windows on bad"
              description: "The disk of its history is full, failing or slow. `perfgauge status` has the cause."

  - name: CPU, with an allowance for a large node
    interval: 1m
    input_series:
      - series: 'perfgauge_agent_cpu_ratio{instance="bad"}'
        values: 0.2x40
      - series: 'perfgauge_agent_cpu_ratio{instance="good"}'
        values: 0.2x40
      - series: 'perfgauge_cpu_cores{instance="bad"}'
        values: 4x40
      - series: 'perfgauge_cpu_cores{instance="good"}'
        values: 256x40
    alert_rule_test:
      - eval_time: 29m
        alertname: PerfgaugeHighCpu
      - eval_time: 31m
        alertname: PerfgaugeHighCpu
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "perfgauge takes 20% of a core on bad"
              description: "Lower the profile's `frequency`, and look in `perfgauge status` for storms of switches or floods of scrapes."

  - name: memory
    interval: 1m
    input_series:
      - series: 'perfgauge_agent_resident_memory_bytes{instance="bad"}'
        values: 1073741824x40
      - series: 'perfgauge_agent_resident_memory_bytes{instance="good"}'
        values: 20000000x40
    alert_rule_test:
      - eval_time: 29m
        alertname: PerfgaugeHighMemory
      - eval_time: 31m
        alertname: PerfgaugeHighMemory
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: "perfgauge holds 1GiB on bad"
              description: "It should need about 16 MB, and 1 MB for each CPU. Lower the profile's `frequency` or `stack_size`."
