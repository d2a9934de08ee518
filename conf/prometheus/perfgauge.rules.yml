# Alert rules for perfgauge, by its endpoint or by its textfile. They suit intervals up to 5 minutes.
groups:
  - name: perfgauge
    rules:
      - alert: PerfgaugeDown
        expr: up{job="perfgauge"} == 0 or perfgauge_agent_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "perfgauge is down on {{ $labels.instance }}"
          description: "It cannot be reached, was stopped, or delivers no windows. Run `perfgauge doctor` there."

      # An agent that is killed leaves its last textfile behind.
      - alert: PerfgaugeStale
        expr: |
          time() - (perfgauge_window_end_timestamp_seconds or perfgauge_start_timestamp_seconds)
            > 2 * perfgauge_interval_seconds + 120
          unless perfgauge_agent_up == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "perfgauge's numbers from {{ $labels.instance }} are {{ $value | humanizeDuration }} old"
          description: "The agent was killed or hangs, or the node's clock is behind. Run `perfgauge doctor` there."

      # One step of the clock or one new profiler counts for a single window, and so passes.
      - alert: PerfgaugeTroubles
        expr: perfgauge_agent_troubles > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "perfgauge has troubles on {{ $labels.instance }}"
          description: "A part of it fails or hangs, or it cannot keep its CPU budget. `perfgauge status` there names the cause."

      # A finding has already lasted for several windows, and brings its own severity.
      - alert: PerfgaugeRegression
        expr: perfgauge_regression_start_timestamp_seconds
        annotations:
          summary: >-
            Regression on {{ $labels.instance }}: {{ $labels.metric }}
            {{- with $labels.workload }} of {{ . }}{{ end }}
            {{- with $labels.function }} in {{ . }}{{ end }}
          description: "It began at {{ $value | humanizeTimestamp }}. `perfgauge alerts` there has the evidence."

      - alert: PerfgaugeSamplesLost
        expr: avg_over_time(perfgauge_agent_lost_samples_ratio[10m]) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "perfgauge loses {{ $value | humanizePercentage }} of its samples on {{ $labels.instance }}"
          description: "Lower the profile's `frequency` or `stack_size`. At 100% the profiler is failing: see `perfgauge status`."

      # That is the CPU budget at work, so this only informs.
      - alert: PerfgaugeSamplingLowered
        expr: perfgauge_agent_sampling_ratio < 1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "perfgauge samples at {{ $value | humanizePercentage }} of its rate on {{ $labels.instance }}"
          description: "Its profiles are coarser. Raise `cpu_budget`, or lower the profile's `frequency`."

      # Backing off for a user's own perf or PAPI is meant to happen, so this only informs.
      - alert: PerfgaugeLowCoverage
        expr: |
          perfgauge_agent_coverage_ratio < 0.1
          unless ignoring (metric, state) perfgauge_metric_coverage_ratio{state="paused"}
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "perfgauge counts only {{ $value | humanizePercentage }} of the time on {{ $labels.instance }}"
          description: "That is too little to find regressions in. `perfgauge status` says whether another tool has the counters."

      - alert: PerfgaugeHistoryFailing
        expr: perfgauge_agent_unstored_windows > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "perfgauge has not stored {{ $value }} windows on {{ $labels.instance }}"
          description: "The disk of its history is full, failing or slow. `perfgauge status` has the cause."

      # Sampling costs in step with the busy cores: 5% of a core, and 0.2% for each of them.
      - alert: PerfgaugeHighCpu
        expr: |
          perfgauge_agent_cpu_ratio > 0.05
          unless perfgauge_agent_cpu_ratio <= 0.05 + 0.002 * perfgauge_cpu_cores
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "perfgauge takes {{ $value | humanizePercentage }} of a core on {{ $labels.instance }}"
          description: "Lower the profile's `frequency`, and look in `perfgauge status` for storms of switches or floods of scrapes."

      - alert: PerfgaugeHighMemory
        expr: perfgauge_agent_resident_memory_bytes > 512 * 1024 * 1024
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "perfgauge holds {{ $value | humanize1024 }}B on {{ $labels.instance }}"
          description: "It should need about 16 MB, and 1 MB for each CPU. Lower the profile's `frequency` or `stack_size`."
