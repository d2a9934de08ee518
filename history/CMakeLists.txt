perfgauge_component(history USES base host model
                    LIBS lib::sqlite3 lib::zstd lib::event_core Threads::Threads)
