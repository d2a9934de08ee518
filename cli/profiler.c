#include "cli/shared/verb.h"
#include "host/process.h"
#include "profiler/serve.h"

static const struct argp parser = {.doc = "Sample for an agent. Only the agent starts this."};

int verb_profiler(int argc, char **argv)
{
    verb_parse(&parser, argc, argv, NULL);
    process_start_clean("perfgauge-prof");
    return profiler_serve(STDIN_FILENO, STDOUT_FILENO) < 0 ? STATUS_FAILED : STATUS_FINE;
}
