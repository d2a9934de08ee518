perfgauge_component(host USES base LIBS lib::cap Threads::Threads)
