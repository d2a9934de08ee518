perfgauge_component(agent USES base host model counters profiler statsd LIBS lib::event_core)
