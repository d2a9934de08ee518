# For the Prometheus server: merge this into /etc/prometheus/prometheus.yml, and copy
# perfgauge.rules.yml beside it.
rule_files:
  - perfgauge.rules.yml

scrape_configs:
  # Each node has: prometheus { listen = ":9779" }
  # The rule PerfgaugeDown knows the job by this name.
  - job_name: perfgauge
    # The page changes once a window. At half of the agent's interval, no window is missed.
    scrape_interval: 30s
    static_configs:
      - targets: ["node1.example.org:9779", "node2.example.org:9779"]
