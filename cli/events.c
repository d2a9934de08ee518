#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "agent/setup.h"
#include "base/log.h"
#include "cli/shared/layout.h"
#include "cli/shared/verb.h"

enum {
    SPEC_WIDTH = 44
};

struct arguments {
    const char *pattern;
    const char *spec;
};

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == 'e')
        arguments->spec = argument;
    else if (key == ARGP_KEY_ARG && !arguments->pattern)
        arguments->pattern = argument;
    else if (key == ARGP_KEY_END && arguments->pattern && arguments->spec)
        argp_error(state, "give a pattern or --encode, not both");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"encode", 'e', "SPEC", 0, "Show the type and config that SPEC asks the kernel for", 0},
            {0},
        },
    .parser = option_parse,
    .args_doc = "[PATTERN]",
    .doc =
        "List the events that `event NAME { spec = ... }` and `profile { event = ... }` take.\v"
        "PATTERN is a part of a name or description, in any case, and may have * and ?. A listed "
        "event may still not open, or not count: put it in a config and run `perfgauge doctor`. "
        "It exits 4 if this node has no such event.\n\n"
        "Examples:\n  perfgauge events llc\n  perfgauge events --encode instructions:u",
};

struct search {
    char pattern[EVENT_MAX_SPEC + 3];
    json_t *found;
};

static void event_consider(const struct event_listing *listing, void *context)
{
    struct search *search = context;
    const char *description = listing->description ? listing->description : "";
    if (fnmatch(search->pattern, listing->spec, FNM_CASEFOLD) == 0 ||
        fnmatch(search->pattern, description, FNM_CASEFOLD) == 0)
        json_array_append_new(
            search->found, json_pack("{so ss so}", "name", json_from_text(listing->spec), "source",
                                     listing->source, "description", json_from_text(description)));
}

static void listing_show(const json_t *found, struct buffer *out)
{
    int columns = show_columns();
    for (size_t i = 0; i < json_array_size(found); i++) {
        const json_t *entry = json_array_get(found, i);
        size_t line_start = out->size;
        buffer_printf(out, "%-*s %-8s  ", SPEC_WIDTH, json_get_text(entry, "name"),
                      json_get_text(entry, "source"));
        int room = columns ? MAX(columns - (int)(out->size - line_start), 20) : 0;
        show_fitted(out, json_get_text(entry, "description"), room, false);
        buffer_append_text(out, "\n");
    }
}

static int events_list(const struct node *node, const char *pattern, bool is_json)
{
    CLEANUP(json_decref) json_t *found = json_array();
    struct search search = {.found = found};
    snprintf(search.pattern, sizeof search.pattern, "*%.*s*", EVENT_MAX_SPEC, pattern);
    event_list(node, event_consider, &search);
    if (json_array_size(found) == 0) {
        log_error("no event of this node matches \"%s\"", pattern);
        return STATUS_NO_DATA;
    }
    if (node->core_pmu_count == 0)
        log_info("this node has no PMU, so of these the CPU's own events will not open");
    if (is_json)
        return verb_finish(verb_print_json(TAKE(found)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    listing_show(found, &text);
    return verb_finish(verb_print(&text));
}

/* JSON integers end at 2^63 here, and at 2^53 in many readers, so there is the text as well. */
static json_t *config_json(uint64_t config)
{
    return config <= INT64_MAX ? json_integer((json_int_t)config) : json_null();
}

static json_t *part_to_json(const struct node *node, const struct event_part *part)
{
    const struct perf_code *code = &part->code;
    struct cpu_set cpus = {0};
    struct cpu_set online = {0};
    node_pmu_cpus(node, part->pmu, &cpus, NULL);
    cpus_online(node->sysfs, &online, NULL);
    if (part->pmu->kind != PMU_UNCORE)
        cpu_set_intersect(&cpus, &online);
    CLEANUP(buffer_deinit) struct buffer cpu_list = {0};
    cpu_set_format(&cpus, &cpu_list);
    return json_pack("{so sI so so so so so so sb sb sf ss}", "pmu",
                     json_from_text(part->pmu->name), "type", (json_int_t)code->type, "config",
                     config_json(code->config), "config1", config_json(code->config1), "config2",
                     config_json(code->config2), "config_hex",
                     json_sprintf("0x%" PRIx64, code->config), "config1_hex",
                     json_sprintf("0x%" PRIx64, code->config1), "config2_hex",
                     json_sprintf("0x%" PRIx64, code->config2), "exclude_user", code->exclude_user,
                     "exclude_kernel", code->exclude_kernel, "scale", part->scale, "cpus",
                     buffer_text(&cpu_list));
}

/* The first part's fields stand at the top too, as most events have only one. */
static json_t *encoding_to_json(const struct node *node, const struct event *event)
{
    json_t *parts = json_array();
    for (size_t i = 0; i < event->part_count; i++)
        json_array_append_new(parts, part_to_json(node, &event->parts[i]));
    json_t *encoding = part_to_json(node, &event->parts[0]);
    json_object_update_new(encoding,
                           json_pack("{so sI so}", "unit", json_from_text(event->unit), "period",
                                     (json_int_t)event->period, "parts", parts));
    return encoding;
}

static void part_show(const json_t *part, const struct event *event, struct buffer *out)
{
    buffer_printf(out, "pmu=%s type=%.0f config=%s", json_get_text(part, "pmu"),
                  json_get_number(part, "type"), json_get_text(part, "config_hex"));
    static const char *const more_configs[] = {"config1_hex", "config2_hex"};
    for (size_t i = 0; i < ARRAY_SIZE(more_configs); i++)
        if (strcmp(json_get_text(part, more_configs[i]), "0x0") != 0)
            buffer_printf(out, " config%zu=%s", i + 1, json_get_text(part, more_configs[i]));
    static const char *const flags[] = {"exclude_user", "exclude_kernel"};
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        if (json_is_true(json_object_get(part, flags[i])))
            buffer_printf(out, " %s=1", flags[i]);
    if (json_get_number(part, "scale") != 1 || event->unit[0])
        buffer_printf(out, " scale=%.12g unit=%s", json_get_number(part, "scale"), event->unit);
    if (event->period)
        buffer_printf(out, " period=%" PRIu64, event->period);
    buffer_printf(out, " cpus=%s\n", json_get_text(part, "cpus"));
}

static int event_encode(const struct node *node, const char *spec, bool is_json)
{
    CLEANUP(event_deinit) struct event event = {0};
    struct error err;
    int status = event_resolve(node, spec, &event, &err);
    if (status == 0 && event.part_count == 0)
        status = error_set(&err, -ENOENT, "%s comes from /proc/stat and has no encoding", spec);
    if (status < 0)
        return status == -ENOENT ? verb_fail(-ENODATA, &err) : verb_fail_config(status, &err);
    CLEANUP(json_decref) json_t *encoding = encoding_to_json(node, &event);
    if (is_json)
        return verb_finish(verb_print_json(TAKE(encoding)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (size_t i = 0; i < event.part_count; i++)
        part_show(json_array_get(json_object_get(encoding, "parts"), i), &event, &text);
    return verb_finish(verb_print(&text));
}

int verb_events(int argc, char **argv)
{
    struct arguments arguments = {0};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    CLEANUP(config_destroy) struct config *config = NULL;
    CLEANUP(node_destroy) struct node *node = NULL;
    struct error err;
    int status = config_load(common.config_path, &config, &err);
    if (status < 0 || (status = setup_node(config, &node, &err)) < 0)
        return verb_fail_config(status, &err);
    if (arguments.spec)
        return event_encode(node, arguments.spec, common.is_json);
    return events_list(node, arguments.pattern ? arguments.pattern : "", common.is_json);
}
