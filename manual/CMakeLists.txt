# scripts/manual writes the pages. They are committed, because a cross build cannot run the program.

install(FILES perfgauge.1 DESTINATION share/man/man1)
install(FILES perfgauge.conf.5 DESTINATION share/man/man5)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME perfgauge)
