perfgauge_component(profiler USES base host model LIBS lib::iberty lib::lzma lib::z Threads::Threads)
