perfgauge_component(profiler USES base host model LIBS lib::iberty lib::z Threads::Threads)
