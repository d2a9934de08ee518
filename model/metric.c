#include "model/metric.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/text.h"

static const char *const kind_names[] = {
    [METRIC_COUNT] = "count",
    [METRIC_GAUGE] = "gauge",
    [METRIC_TEXT] = "text",
};

struct catalogue *catalogue_create(void)
{
    struct catalogue *catalogue = calloc(1, sizeof *catalogue);
    return catalogue ? catalogue_retain(catalogue) : NULL;
}

struct catalogue *catalogue_retain(struct catalogue *catalogue)
{
    catalogue->references++;
    return catalogue;
}

void catalogue_release(struct catalogue *catalogue)
{
    if (!catalogue || --catalogue->references > 0)
        return;
    for (size_t i = 0; i < catalogue->count; i++)
        free((char *)catalogue->metrics[i].name);
    free(catalogue->metrics);
    free(catalogue);
}

/* All strings of the copy live in one block, which starts with the name. */
static int metric_copy(struct metric *copy, const struct metric *metric)
{
    *copy = *metric;
    const char **fields[] = {&copy->name, &copy->group, &copy->title, &copy->units,
                             &copy->description};
    size_t size = 0;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        size += strlen(*fields[i]) + 1;
    char *next = malloc(size);
    if (!next)
        return -ENOMEM;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        char *field = next;
        next = stpcpy(field, *fields[i]) + 1;
        text_make_printable(field);
        *fields[i] = field;
    }
    return 0;
}

int metric_check_name(const char *name, struct error *err)
{
    bool is_valid = isalpha((unsigned char)name[0]) && strlen(name) <= METRIC_MAX_NAME;
    for (const char *next = name; *next && is_valid; next++)
        is_valid = isascii(*next) && (isalnum(*next) || *next == '_');
    if (is_valid)
        return 0;
    return error_set(err, -EINVAL,
                     "\"%.80s\" cannot name a metric: use up to %d letters, digits and "
                     "underscores, starting with a letter",
                     name, METRIC_MAX_NAME);
}

int catalogue_add(struct catalogue *catalogue, const struct metric *metric, struct error *err)
{
    int status = metric_check_name(metric->name, err);
    if (status < 0)
        return status;
    /* gmetad can fold case when it names its files. */
    for (size_t i = 0; i < catalogue->count; i++)
        if (strcasecmp(catalogue->metrics[i].name, metric->name) == 0)
            return error_set(err, -EEXIST, "the %s group already has a metric \"%s\"",
                             catalogue->metrics[i].group, catalogue->metrics[i].name);
    if (catalogue->count >= CATALOGUE_MAX_METRICS)
        return error_set(err, -ENOSPC, "more than %d metrics", CATALOGUE_MAX_METRICS);

    struct metric *slot = ARRAY_PUSH(catalogue->metrics, catalogue->count);
    if (!slot)
        return error_no_memory(err);
    if (metric_copy(slot, metric) < 0) {
        catalogue->count--;
        return error_no_memory(err);
    }
    return (int)catalogue->count - 1;
}

static bool metric_equal(const struct metric *left, const struct metric *right)
{
    return left->kind == right->kind && strcmp(left->name, right->name) == 0 &&
           strcmp(left->group, right->group) == 0 && strcmp(left->title, right->title) == 0 &&
           strcmp(left->units, right->units) == 0 &&
           strcmp(left->description, right->description) == 0;
}

int catalogue_socket_of(const struct catalogue *catalogue, size_t index)
{
    const struct metric *metric = &catalogue->metrics[index];
    const char *end = strrchr(metric->name, '_');
    uint64_t socket;
    if (!end || !text_starts_with(end, "_socket") || strcmp(metric->group, GROUP_SITE) == 0 ||
        text_parse_u64(end + strlen("_socket"), &socket) < 0 || socket >= index)
        return -1;
    const struct metric *whole = metric - socket - 1;
    for (const struct metric *own = whole + 1; own <= metric; own++) {
        char name[2 * METRIC_MAX_NAME];
        snprintf(name, sizeof name, "%s_socket%td", whole->name, own - whole - 1);
        if (strcmp(own->name, name) != 0 || own->kind != whole->kind)
            return -1;
    }
    return (int)socket;
}

size_t catalogue_sockets_after(const struct catalogue *catalogue, size_t index)
{
    size_t count = 0;
    while (index + count + 1 < catalogue->count &&
           catalogue_socket_of(catalogue, index + count + 1) == (int)count)
        count++;
    return count;
}

bool catalogue_equal(const struct catalogue *left, const struct catalogue *right)
{
    bool is_equal = left->count == right->count;
    for (size_t i = 0; is_equal && i < left->count; i++)
        is_equal = metric_equal(&left->metrics[i], &right->metrics[i]);
    return is_equal;
}

int catalogue_find(const struct catalogue *catalogue, const char *name)
{
    for (size_t i = 0; i < catalogue->count; i++)
        if (strcmp(catalogue->metrics[i].name, name) == 0)
            return (int)i;
    return -ENOENT;
}

const char *metric_kind_name(enum metric_kind kind)
{
    return kind_names[kind];
}

int metric_kind_parse(const char *name)
{
    for (size_t kind = 0; kind < ARRAY_SIZE(kind_names); kind++)
        if (strcasecmp(name, kind_names[kind]) == 0)
            return (int)kind;
    return -EINVAL;
}

struct number_text metric_format_number(double number)
{
    struct number_text out = {"0"};
    if (fabs(number) < 1e-15)
        return out;
    int decimals = MAX(5 - (int)floor(log10(fabs(number))), 0);
    int length = snprintf(out.text, sizeof out.text, "%.*f", decimals, number);
    if (decimals == 0)
        return out;
    while (out.text[length - 1] == '0')
        length--;
    /* A host program may have set a locale with a decimal comma. */
    out.text[strspn(out.text, "-0123456789")] = '.';
    out.text[length - (out.text[length - 1] == '.')] = '\0';
    return out;
}
