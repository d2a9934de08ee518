perfgauge_component(counters USES base host model LIBS lib::pfm_headers ${CMAKE_DL_LIBS})
