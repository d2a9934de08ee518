#include "reports/exports.h"

#include <strings.h>

int export_format_parse(const char *name)
{
    if (strcasecmp(name, "folded") == 0)
        return EXPORT_FOLDED;
    return strcasecmp(name, "pprof") == 0 ? EXPORT_PPROF : -EINVAL;
}

const char *export_format_suffix(enum export_format format)
{
    return format == EXPORT_FOLDED ? "folded" : "pb.gz";
}
