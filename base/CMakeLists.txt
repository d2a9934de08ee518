perfgauge_component(base LIBS m)
