/* OProfile's syntax, NAME:COUNT[:UNITMASK[:KERNEL[:USER]]], and its names for events. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "counters/events/oprofile_names.h"
#include "counters/events/spellings.h"

#define FORM "NAME:COUNT[:UNITMASK[:KERNEL[:USER]]]"

enum {
    FIELD_NAME,
    FIELD_COUNT,
    FIELD_MASK,
    FIELD_KERNEL,
    FIELD_USER,
    FIELD_LIMIT,
};

struct fields {
    char text[EVENT_MAX_SPEC + 1];
    const char *list[FIELD_LIMIT]; /* NULL if not given */
    int count;                     /* may be past the limit */
    const char *last;
    const char *bare_name; /* without libpfm4's "pmu::" */
};

static void fields_split(const char *spec, struct fields *out)
{
    *out = (struct fields){0};
    TEXT_COPY(out->text, spec);
    char *scope_end = strstr(out->text, "::");
    char *rest = scope_end && scope_end == strchr(out->text, ':') && isalpha(scope_end[2])
                     ? scope_end + 2
                     : out->text;
    out->bare_name = strsep(&rest, ":");
    out->last = out->list[out->count++] = out->text;
    for (; rest; out->count++) {
        out->last = strsep(&rest, ":");
        if (out->count < FIELD_LIMIT)
            out->list[out->count] = out->last;
    }
}

static bool is_hex(const char *text)
{
    return strncasecmp(text, "0x", 2) == 0;
}

static bool is_decimal(const char *text)
{
    return text[0] && text[strspn(text, "0123456789")] == '\0';
}

/* libpfm4 has raw masks, "EVENT:0x40", and named ones that start with a digit, "EVENT:4K". */
static bool has_count(const struct fields *fields)
{
    const char *count = fields->list[FIELD_COUNT];
    if (!count)
        return false;
    if (fields->count > FIELD_MASK && is_decimal(fields->last))
        return true;
    if (is_hex(count))
        return fields->count > FIELD_MASK && is_hex(fields->list[FIELD_MASK]);
    return (isdigit((unsigned char)count[0]) || count[0] == '-') &&
           !libpfm_has_mask(fields->bare_name, count);
}

static int mask_parse(const char *text, struct unit_mask *out, struct error *err)
{
    *out = (struct unit_mask){.text = text};
    if (!text)
        return 0;
    out->is_number = text_parse_u64(text, &out->number) == 0;
    if (out->is_number && out->number > UNIT_MASK_MAX)
        return error_set(err, -EINVAL, "the unit mask %s is above 0xff", text);
    if (!out->is_number && (strpbrk(text, "=.,-") || modifiers_apply(text, &(struct perf_code){0})))
        return error_set(err, -EINVAL,
                         "the unit mask must be a number or a name, not \"%s\"; the form is " FORM,
                         text);
    return 0;
}

static int flag_parse(const char *text, const char *name, bool *out, struct error *err)
{
    *out = !text || strcmp(text, "1") == 0;
    if (!*out && strcmp(text, "0") != 0)
        return error_set(err, -EINVAL, "%s must be 0 or 1, not \"%s\"; the form is " FORM, name,
                         text);
    return 0;
}

struct request {
    uint64_t period;
    struct unit_mask mask;
    bool counts_kernel;
    bool counts_user;
};

static int request_parse(const struct fields *fields, struct request *out, struct error *err)
{
    const char *count = fields->list[FIELD_COUNT];
    if (fields->count > FIELD_LIMIT)
        return error_set(err, -EINVAL, "too many fields; the form is " FORM);
    if (text_parse_u64(count, &out->period) < 0 || out->period == 0 || out->period > INT64_MAX)
        return error_set(err, -EINVAL,
                         "the count must be a whole number from 1 to 2^63-1, not \"%s\"; the form "
                         "is " FORM,
                         count);
    int status = mask_parse(fields->list[FIELD_MASK], &out->mask, err);
    if (status == 0)
        status = flag_parse(fields->list[FIELD_KERNEL], "KERNEL", &out->counts_kernel, err);
    if (status == 0)
        status = flag_parse(fields->list[FIELD_USER], "USER", &out->counts_user, err);
    if (status == 0 && !out->counts_kernel && !out->counts_user)
        return error_set(err, -EINVAL, "with KERNEL and USER both 0 nothing would be counted");
    return status;
}

static int modifiers_set(struct event *event, const char *letters, struct error *err)
{
    for (size_t i = 0; i < event->part_count && letters[0]; i++) {
        struct event_part *part = &event->parts[i];
        if (part->pmu->kind == PMU_UNCORE)
            return error_set(err, -EINVAL, "%s cannot tell kernel from user", part->pmu->name);
        modifiers_apply(letters, &part->code);
    }
    return 0;
}

static int native_resolve(const struct node *node, const char *spec, struct event *event,
                          struct error *err)
{
    int status = libpfm_resolve(node, spec, event, err);
    return status == SPELLING_OTHER ? alias_resolve(node, spec, event, err) : status;
}

/* OProfile joins an event and its only mask into one name, as in "arith_divider_active". */
static int joined_resolve(const struct node *node, const char *name, struct unit_mask mask,
                          struct event *event, struct error *err)
{
    char spec[EVENT_MAX_SPEC + 1];
    TEXT_COPY(spec, name);
    for (char *joint = spec; (joint = strchr(joint, '_')); *joint++ = '_') {
        *joint = '\0';
        if (!libpfm_has_mask(spec, joint + 1))
            continue;
        if (mask.text && strcasecmp(mask.text, joint + 1) == 0)
            mask.text = NULL;
        *joint = ':';
        int status = libpfm_resolve(node, spec, event, err);
        if (status == SPELLING_OTHER)
            return error_set(err, -ENOENT, "this CPU (%s) has no %s", node->cpu_model, name);
        return status == 0 ? unit_mask_check(name, mask, event->parts[0].code.config, err) : status;
    }
    return SPELLING_OTHER;
}

/* By the name that libpfm4 or sysfs has for it. */
static int masked_resolve(const struct node *node, const char *name, struct unit_mask mask,
                          struct event *event, struct error *err)
{
    struct libpfm_entry entry;
    bool is_known = libpfm_find(NULL, name, &entry);
    if (mask.is_number && (!is_known || entry.mask_count == 0)) {
        int status = native_resolve(node, name, event, err);
        if (status == 0)
            return unit_mask_check(name, mask, event->parts[0].code.config, err);
        return status;
    }
    char spec[2 * EVENT_MAX_SPEC];
    if (mask.is_number)
        snprintf(spec, sizeof spec, "%s:0x%x", name, (unsigned)mask.number);
    else
        snprintf(spec, sizeof spec, "%s%s%s", name, mask.text ? ":" : "", mask.text ?: "");
    return native_resolve(node, spec, event, err);
}

static int name_resolve(const struct node *node, const char *name, struct unit_mask mask,
                        struct event *event, struct error *err)
{
    int status = generic_resolve(node, name, event, err);
    if (status != SPELLING_OTHER)
        return status == 0 ? unit_mask_check(name, mask, 0, err) : status;
    status = core2_resolve(node, name, mask, event, err);
    if (status == SPELLING_OTHER)
        status = portable_resolve(node, name, mask, event, err);
    if (status == SPELLING_OTHER)
        status = masked_resolve(node, name, mask, event, err);
    if (status == SPELLING_OTHER)
        status = joined_resolve(node, name, mask, event, err);
    return status == SPELLING_OTHER ? oprofile_explain_absence(node, name, err) : status;
}

static int counted_resolve(const struct node *node, const struct fields *fields,
                           struct event *event, struct error *err)
{
    struct request request;
    int status = request_parse(fields, &request, err);
    if (status == 0)
        status = name_resolve(node, fields->list[FIELD_NAME], request.mask, event, err);
    if (status != 0)
        return status;
    event->period = request.period;
    const char *one_side = request.counts_kernel ? "k" : "u";
    return modifiers_set(event, request.counts_kernel == request.counts_user ? "" : one_side, err);
}

/* "BUS_TRAN_MEM", also with a mask or perf's modifiers after it, as other spellings have them. */
static int uncounted_resolve(const struct node *node, const struct fields *fields,
                             struct event *event, struct error *err)
{
    bool has_modifiers = fields->count > 1 && modifiers_apply(fields->last, &(struct perf_code){0});
    int mask_count = fields->count - 1 - has_modifiers;
    if (mask_count > 1)
        return error_set(err, -EINVAL, "too many unit masks; give their sum as one number");
    struct unit_mask mask;
    int status = mask_parse(mask_count ? fields->list[1] : NULL, &mask, err);
    if (status < 0 && mask.is_number)
        return counted_resolve(node, fields, event, err);
    if (status == 0)
        status = name_resolve(node, fields->list[FIELD_NAME], mask, event, err);
    return status == 0 && has_modifiers ? modifiers_set(event, fields->last, err) : status;
}

int oprofile_resolve(const struct node *node, const char *spec, struct event *event,
                     struct error *err)
{
    struct fields fields;
    fields_split(spec, &fields);
    if (strchr(spec, ','))
        return SPELLING_OTHER;
    int status;
    if (has_count(&fields)) {
        status = counted_resolve(node, &fields, event, err);
        return status == -EINVAL ? error_wrap(err, status, "\"%s\"", spec) : status;
    }
    if (!oprofile_has_name(fields.bare_name))
        return SPELLING_OTHER;
    /* With no count, nothing says that OProfile's meaning is wanted, so libpfm4's goes first. */
    status = native_resolve(node, spec, event, err);
    if (status == 0)
        return 0;
    event_deinit(event);
    int own = uncounted_resolve(node, &fields, event, status == SPELLING_OTHER ? err : NULL);
    return own == 0 || status == SPELLING_OTHER ? own : status;
}
