/* How a line is spelt: dialects, the prefix, tags, and the two types of metric. */
#pragma once

#include "base/error.h"
#include "statsd/queue.h"

enum {
    SYNTAX_MAX_PREFIX = 255,  /* with the host name filled in */
    SERIES_HEAD_BYTES = 1380, /* so that a line without tags still fits in a packet */
};

struct dialect {
    const char *name;
    /* What goes before the first tag, before each other one, and before a value. NULL if none. */
    const char *first_tag;
    const char *next_tag;
    const char *tag_value;
    bool tags_end_line; /* else they end the name */
    bool folds_case;    /* its servers take "Solve" and "solve" for one tag */
    bool has_events;
    bool drops_fractions;     /* of a count */
    bool frames_unix_streams; /* its length goes before each message there */
};

/* NULL if the name is unknown. */
const struct dialect *dialect_find(const char *name, struct error *err);

struct syntax {
    const struct dialect *dialect;
    char prefix[SYNTAX_MAX_PREFIX + 2]; /* empty, or ends in a dot */
};

/* Fills in %h and %s. A prefix that is accepted for one host name is accepted for all. */
int syntax_set_prefix(struct syntax *syntax, const char *prefix, const char *hostname,
                      struct error *err);

/* Whether it is a letter, a digit, '_', or in `also`. */
bool syntax_keeps(char c, const char *also);

/*
 * Makes foreign text one word of a name or tag. Letters, digits, '_' and the characters in `also`
 * stay; each run of others becomes one '_', or nothing at either end. The word is never empty.
 */
void syntax_make_word(const char *text, const char *also, char *out, size_t size);

/* A word for a tag's value. If anything was lost, it ends in '-' and a hash of the whole text. */
void syntax_make_tag(const char *text, char *out, size_t size);

struct tag {
    const char *key;
    const char *value; /* from syntax_make_word() */
};

/* What one time series has before and after the value and type in each of its lines. */
struct statsd_series {
    char head[SERIES_HEAD_BYTES];
    char tail[192];
};

/* A dialect without tags ignores them. */
struct statsd_series series_make(const struct syntax *syntax, const char *name,
                                 const struct tag *tags, size_t tag_count);

/* The number must be finite. For `if_lost`, see struct line. */
void series_count(const struct statsd_series *series, double number, struct queue *out);
void series_gauge(const struct statsd_series *series, double number, bool *if_lost,
                  struct queue *out);
