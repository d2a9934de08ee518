perfgauge_component(reports USES base host model LIBS lib::z lib::zstd Threads::Threads)
