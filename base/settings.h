/*
 * Reading libconfuse files so that every error can name its file, line and cause.
 *
 * All values are kept as text with the place they came from; the getters convert them. Keys are
 * case-insensitive. libconfuse has global state, so only one thread may parse.
 */
#pragma once

#include <confuse.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/error.h"

enum {
    SETTINGS_MAX_BYTES = 1 << 20
};

DEFINE_CLEANUP(cfg_free, cfg_t *)

struct setting {
    const char *text;
    const char *where; /* "FILE:LINE" */
    bool is_default;
};

int setting_store(cfg_t *section, cfg_opt_t *option, const char *text, void *out);

/* For schemas, which end in CFG_END(). */
#define SETTING(key) CFG_PTR_CB(key, NULL, CFGF_NODEFAULT, setting_store, free)
#define SETTING_LIST(key, defaults)                                                                \
    CFG_PTR_LIST_CB(key, (char *)(defaults), CFGF_NONE, setting_store, free)
#define SECTION(key, schema) CFG_SEC(key, (cfg_opt_t *)(schema), CFGF_NONE)
#define OPTIONAL_SECTION(key, schema) CFG_SEC(key, (cfg_opt_t *)(schema), CFGF_NODEFAULT)
#define NAMED_SECTIONS(key, schema)                                                                \
    CFG_SEC(key, (cfg_opt_t *)(schema), CFGF_MULTI | CFGF_TITLE | CFGF_NO_TITLE_DUPES)

/* `content` may have a BOM, CRLF line ends or be UTF-16. */
int settings_parse(const char *path, const struct buffer *content, const cfg_opt_t *schema,
                   cfg_t **out, struct error *err);

/* NULL if the key is not set. */
const struct setting *settings_get(cfg_t *section, const char *key);
const struct setting *settings_item(cfg_t *section, const char *key, unsigned index);
const char *settings_text(cfg_t *section, const char *key, const char *fallback);

/* The setting, or an error that says that the section needs it. */
int settings_require(cfg_t *section, const char *key, const struct setting **out,
                     struct error *err);

/* These leave `*value` alone if the key is not set. */
int settings_integer(cfg_t *section, const char *key, uint64_t least, uint64_t most,
                     uint64_t *value, struct error *err);
int settings_bool(cfg_t *section, const char *key, bool *value, struct error *err);

/* Puts the place of a key, or else of its section, in front of `err`. Returns `status`. */
int settings_blame(cfg_t *section, const char *key, int status, struct error *err);

/* Whether a key, list or section says the same in two files of one schema, wherever it stands. */
bool settings_equal(cfg_t *left, cfg_t *right, const char *key);
