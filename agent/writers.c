/* Whoever can change the agent's files can make it run or overwrite anything. */
#include <libgen.h>
#include <stdio.h>

#include "agent/setup.h"
#include "base/text.h"
#include "host/file.h"
#include "host/guard.h"

static int path_check(const char *what, const char *path, enum guard_kind kind, struct error *err)
{
    int status = guard_check(path, kind, err);
    if (status < 0)
        error_prepend(err, "root cannot trust %s %.200s", what, path);
    return status;
}

static int presets_check(const char *folder, struct error *err)
{
    CLEANUP(name_list_deinit) struct name_list files = {0};
    file_list(folder, "*.conf", &files);
    int status = path_check("the presets in", folder, GUARD_CONTENT, err);
    for (size_t i = 0; i < files.count && status == 0; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, files.names[i]);
        status = path_check("the preset", path, GUARD_CONTENT, err);
    }
    return status;
}

int setup_check_writers(const struct setup *setup, struct error *err)
{
    /* The kubelet makes a pod's volumes open to all, below folders that only root can enter. */
    if (geteuid() != 0 || getenv("KUBERNETES_SERVICE_HOST"))
        return 0;
    const struct config *config = setup->config;
    char socket[PATH_MAX];
    TEXT_COPY(socket, config->socket);
    int status = path_check("the config", config->source, GUARD_CONTENT, err);
    if (status == 0)
        status = presets_check(setup->presets, err);
    if (status == 0)
        status = path_check("the state_dir", config->state_dir, GUARD_CONTENT, err);
    return status < 0 ? status
                      : path_check("the socket's folder", dirname(socket), GUARD_PLACE, err);
}
