/* The header's functions as symbols, for languages that cannot include it. */
#define PERFGAUGE_FUNCTION __attribute__((visibility("default")))
#include "api/perfgauge.h"

/* As Fortran compilers call them: with an underscore, and a text's length after the arguments. */
PERFGAUGE_FUNCTION void perfgauge_label_(const char *text, size_t length);
PERFGAUGE_FUNCTION void perfgauge_stop_(void);

void perfgauge_label_(const char *text, size_t length)
{
    /* Older compilers pass an int, and leave the upper half as it was. */
    length = (unsigned)length;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    char label[PERFGAUGE_MAX_LABEL_BYTES + 2] = "";
    if (length > 0)
        memcpy(label, text, length < sizeof label ? length : sizeof label - 1);
    perfgauge_label(label);
}

void perfgauge_stop_(void)
{
    perfgauge_stop();
}
