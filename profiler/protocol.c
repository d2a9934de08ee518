#include "profiler/protocol.h"

#include "base/text.h"

static json_t *cpus_to_json(const struct cpu_set *cpus)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    cpu_set_format(cpus, &text);
    return text.failed ? NULL : json_string(buffer_text(&text));
}

static json_t *target_to_json(const struct perf_target *target)
{
    const struct perf_code *code = &target->code;
    return json_pack("[oIIIIbbbbb]", cpus_to_json(&target->cpus), (json_int_t)code->type,
                     (json_int_t)code->config, (json_int_t)code->config1, (json_int_t)code->config2,
                     code->exclude_user, code->exclude_kernel, code->exclude_hv,
                     code->exclude_guest, code->exclude_host);
}

static int target_from_json(json_t *json, struct perf_target *out, struct error *err)
{
    const char *cpus;
    json_int_t numbers[4];
    int flags[5];
    if (json_unpack(json, "[sIIIIbbbbb]", &cpus, &numbers[0], &numbers[1], &numbers[2], &numbers[3],
                    &flags[0], &flags[1], &flags[2], &flags[3], &flags[4]) < 0)
        return error_set(err, -EBADMSG, "the profiler's event is malformed");
    out->code = (struct perf_code){.type = (uint32_t)numbers[0],
                                   .config = (uint64_t)numbers[1],
                                   .config1 = (uint64_t)numbers[2],
                                   .config2 = (uint64_t)numbers[3],
                                   .exclude_user = flags[0],
                                   .exclude_kernel = flags[1],
                                   .exclude_hv = flags[2],
                                   .exclude_guest = flags[3],
                                   .exclude_host = flags[4]};
    return cpu_set_parse(cpus, &out->cpus, err);
}

json_t *profiler_options_to_json(const struct profiler_options *options)
{
    CLEANUP(json_decref) json_t *targets = json_array();
    for (size_t i = 0; i < options->target_count; i++)
        if (json_array_append_new(targets, target_to_json(&options->targets[i])) < 0)
            return NULL;
    return json_pack("{so sO so sI sI sI sI sI so}", "event", json_from_text(options->event),
                     "targets", targets, "excluded", cpus_to_json(&options->excluded),
                     "frequency_hz", (json_int_t)options->frequency_hz, "period",
                     (json_int_t)options->period, "stack_bytes", (json_int_t)options->stack_bytes,
                     "java_stack_bytes", (json_int_t)options->java_stack_bytes, "threads_per_tick",
                     (json_int_t)options->threads_per_tick, "procfs",
                     json_from_text(options->procfs));
}

int profiler_options_from_json(json_t *json, struct profiler_options *out, struct error *err)
{
    json_t *targets = json_object_get(json, "targets");
    *out = (struct profiler_options){
        .target_count = MIN(json_array_size(targets), PROFILER_MAX_TARGETS),
        .frequency_hz = (uint64_t)protocol_integer(json, "frequency_hz"),
        .period = (uint64_t)protocol_integer(json, "period"),
        .stack_bytes = (uint64_t)protocol_integer(json, "stack_bytes"),
        .java_stack_bytes = (uint64_t)protocol_integer(json, "java_stack_bytes"),
        .threads_per_tick = (uint64_t)protocol_integer(json, "threads_per_tick"),
    };
    TEXT_COPY(out->event, json_get_text(json, "event"));
    TEXT_COPY(out->procfs, json_get_text(json, "procfs"));
    int status = cpu_set_parse(json_get_text(json, "excluded"), &out->excluded, err);
    for (size_t i = 0; i < out->target_count && status == 0; i++)
        status = target_from_json(json_array_get(targets, i), &out->targets[i], err);
    return status;
}
