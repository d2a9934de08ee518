perfgauge_component(counters USES base host model LIBS lib::pfm)
