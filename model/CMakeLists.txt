perfgauge_component(model USES base LIBS lib::jansson)
