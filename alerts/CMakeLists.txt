perfgauge_component(alerts USES base host model)
