perfgauge_component(host USES base LIBS lib::cap lib::seccomp Threads::Threads)
