perfgauge_component(statsd USES base host model LIBS lib::event_core)
