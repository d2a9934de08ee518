#include "jobs/identity/job_ad.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "host/untrusted.h"
#include "jobs/identity/ids.h"

enum {
    MAX_AD_BYTES = 256 << 10
};

struct ad {
    const char *cluster;
    const char *proc;
    const char *name;
};

static struct ad ad_parse(char *text)
{
    struct ad ad = {"", "", ""};
    for (char *value; (value = strsep(&text, "\n"));) {
        const char *key = text_trim(strsep(&value, "="));
        if (value && strcasecmp(key, "ClusterId") == 0)
            ad.cluster = text_trim(value);
        else if (value && strcasecmp(key, "ProcId") == 0)
            ad.proc = text_trim(value);
        else if (value && strcasecmp(key, "JobBatchName") == 0)
            ad.name = text_trim(value);
    }
    return ad;
}

/*
 * We can read what the user cannot, and the path could lead to somebody else's ad. So text is taken
 * only from the user's own file, and the numbers also from one that is open to all.
 */
bool job_ad_read(const struct portrait *process, const char *path, struct job *out)
{
    CLEANUP(close) int fd = untrusted_open_as(process->pid, path);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0 || info.st_size > MAX_AD_BYTES)
        return false;
    bool is_own = info.st_uid == process->uid;
    if (!is_own && !(info.st_mode & S_IROTH))
        return false;
    CLEANUP(free) char *text = calloc(1, (size_t)info.st_size + 1);
    if (!text || untrusted_read(fd, 0, text, (size_t)info.st_size) < 0)
        return false;
    struct ad ad = ad_parse(text);
    if (!id_is_number(ad.cluster) || !id_is_number(ad.proc))
        return false;
    snprintf(out->id, sizeof out->id, "%s.%s", ad.cluster, ad.proc);
    if (is_own && ad.name[0] == '"' && text_ends_with(ad.name + 1, "\""))
        snprintf(out->name, sizeof out->name, "%.*s", (int)strlen(ad.name) - 2, ad.name + 1);
    return true;
}
