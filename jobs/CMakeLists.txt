perfgauge_component(jobs USES base host model LIBS lib::event_core Threads::Threads)
