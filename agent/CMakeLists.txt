perfgauge_component(agent USES base host model counters jobs profiler alerts history reports statsd
                    prometheus LIBS lib::event_core)
