perfgauge_component(base LIBS lib::confuse m)
