#include "reports/exports.h"

#include <strings.h>

#include "reports/folded.h"
#include "reports/pprof.h"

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

int export_write(enum export_format format, const struct export_subject *subject,
                 struct buffer *out)
{
    struct export_subject bounded = *subject;
    bounded.max_bytes = subject->max_bytes ? subject->max_bytes : EXPORT_MAX_BYTES;
    return format == EXPORT_FOLDED ? folded_write(&bounded, out) : pprof_write(&bounded, out);
}
