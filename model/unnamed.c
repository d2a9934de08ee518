#include "model/unnamed.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define LEAD "[unknown "

struct unnamed_text unnamed_format(const struct unnamed *frame)
{
    struct unnamed_text out;
    snprintf(out.text, sizeof out.text, LEAD "%s+0x%" PRIx64 "]", frame->build_id, frame->offset);
    return out;
}

bool unnamed_parse(const char *function, struct unnamed *out)
{
    if (!text_starts_with(function, LEAD))
        return false;
    const char *id = function + strlen(LEAD);
    size_t length = strspn(id, "0123456789abcdef");
    if (length == 0 || length >= sizeof out->build_id || !text_starts_with(id + length, "+0x"))
        return false;
    text_copy(out->build_id, length + 1, id);
    out->offset = strtoull(id + length + 1, NULL, 16);
    return strcmp(unnamed_format(out).text, function) == 0;
}
