#include "host/settings_file.h"

#include "base/hash.h"
#include "host/file.h"

int settings_file_read(const char *path, const cfg_opt_t *schema, cfg_t **out, uint64_t *digest,
                       struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    int status = file_read(path, SETTINGS_MAX_BYTES, &content);
    if (status == -EFBIG)
        return error_set(err, status, "%s is over the limit of %d bytes", path, SETTINGS_MAX_BYTES);
    if (status < 0)
        return error_errno(err, status, "cannot read %s", path);
    if (digest)
        *digest = hash_bytes(content.data, content.size, 0);
    return settings_parse(path, &content, schema, out, err);
}
