/* Whoever can change the agent's files can make it run or overwrite anything. */
#include <stdio.h>

#include "agent/folders.h"
#include "agent/setup.h"
#include "host/file.h"
#include "host/guard.h"

static int presets_check(const char *folder, struct error *err)
{
    CLEANUP(name_list_deinit) struct name_list files = {0};
    file_list(folder, "*.conf", &files);
    int status = guard_check_for_root("the presets in", folder, GUARD_CONTENT, err);
    for (size_t i = 0; i < files.count && status == 0; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, files.names[i]);
        status = guard_check_for_root("the preset", path, GUARD_CONTENT, err);
    }
    return status;
}

int setup_check_writers(const struct setup *setup, struct foreign_folders *foreign,
                        struct error *err)
{
    int status = guard_check_for_root("the config", setup->config->source, GUARD_CONTENT, err);
    if (status == 0)
        status = presets_check(setup->presets, err);
    return status < 0 ? status : folders_check(setup->config, foreign, err);
}
