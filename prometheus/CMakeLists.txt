perfgauge_component(prometheus USES base host model LIBS lib::event_core lib::z)
