/* Layouts from a config's text, for the tests of jobs/identity. */
#pragma once

#include "jobs/identity/layouts.h"

/* `text` is the inside of a `jobs` section, in a file called test.conf. */
int layouts_parse(const char *text, struct layouts **out, struct error *err);

/* The same, but a failure fails the test. */
struct layouts *layouts_of(const char *text);
