perfgauge_component(agent USES base host model counters jobs profiler history reports statsd
                    LIBS lib::event_core)
