#include <string.h>

#include "agent/setup.h"
#include "cli/shared/layout.h"
#include "cli/shared/verb.h"
#include "prometheus/names.h"

static error_t option_parse(int key, char *argument UNUSED, struct argp_state *state)
{
    if (key != 'a')
        return ARGP_ERR_UNKNOWN;
    *(bool *)state->input = true;
    return 0;
}

static const struct argp parser = {
    .options = (const struct argp_option[]){{"all", 'a', NULL, 0, "Include every preset", 0}, {0}},
    .parser = option_parse,
    .doc = "List the metrics that the config publishes. It needs no agent and no privilege, so it "
           "also serves to check a config.\v"
           "NAME is perf_NAME in Ganglia and PREFIX.NAME in statsd. A count is the change over one "
           "window. `perfgauge doctor` says which metrics this node can really measure.",
};

static void catalogue_show(const struct catalogue *catalogue, struct buffer *out)
{
    int name_width = 0;
    for (size_t i = 0; i < catalogue->count; i++)
        name_width = MAX(name_width, (int)strlen(catalogue->metrics[i].name));
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct metric *metric = &catalogue->metrics[i];
        if (i == 0 || strcmp(metric->group, metric[-1].group) != 0)
            buffer_printf(out, "%s%s\n", i ? "\n" : "", metric->group);
        size_t line_start = out->size;
        buffer_printf(out, "  %-*s  %-5s  ", name_width, metric->name,
                      metric_kind_name(metric->kind));
        char text[1024];
        snprintf(text, sizeof text, metric->units[0] ? "%s (%s)" : "%s%s", metric->description,
                 metric->units);
        show_wrapped(out, text, (int)(out->size - line_start), show_columns());
    }
}

static json_t *catalogue_list(const struct catalogue *catalogue)
{
    json_t *list = catalogue_to_json(catalogue);
    for (size_t i = 0; i < json_array_size(list); i++)
        json_object_set_new(json_array_get(list, i), "prometheus",
                            json_text_or_null(prometheus_family_of(catalogue, i).text));
    return list;
}

int verb_metrics(int argc, char **argv)
{
    bool wants_all = false;
    struct common_options common = verb_parse(&parser, argc, argv, &wants_all);
    CLEANUP(config_destroy) struct config *config = NULL;
    CLEANUP(setup_destroy) struct setup *setup = NULL;
    common.wants_all_presets = wants_all;
    int exit_status = verb_set_up(&common, &config, &setup);
    if (exit_status != STATUS_FINE)
        return exit_status;

    if (common.is_json)
        return verb_finish(verb_print_json(catalogue_list(setup->catalogue)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    catalogue_show(setup->catalogue, &text);
    return verb_finish(verb_print(&text));
}
