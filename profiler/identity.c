#include "profiler/identity.h"

#include <stdio.h>
#include <stdlib.h>

struct build_id_text build_id_format(const struct build_id *id)
{
    struct build_id_text out = {""};
    for (size_t i = 0; i < id->size && i < sizeof id->bytes; i++)
        snprintf(out.text + 2 * i, 3, "%02x", id->bytes[i]);
    return out;
}

bool build_id_parse(const char *text, struct build_id *out)
{
    size_t digits = strspn(text, "0123456789abcdef");
    if (text[digits] || digits == 0 || digits % 2 || digits > 2 * sizeof out->bytes)
        return false;
    *out = (struct build_id){.size = (uint32_t)(digits / 2)};
    for (size_t i = 0; i < out->size; i++)
        out->bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return true;
}
