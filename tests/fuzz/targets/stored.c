/* What the agent keeps on disk, past its checksums: history's blobs and the alerts' state. */
#include <endian.h>
#include <math.h>

#include "alerts/watch.h"
#include "history/tables/blob.h"
#include "history/tables/shares.h"
#include "host/file.h"
#include "tests/fuzz/fuzz.h"

static void sums_use(const struct sums *sums)
{
    CLEANUP(sums_deinit) struct sums twice = {0};
    require(sums_add(&twice, sums) == 0 && sums_add(&twice, sums) == 0);
    for (size_t i = 0; i < twice.count; i++) {
        require(i == 0 || twice.cells[i - 1].metric < twice.cells[i].metric);
        struct value value = cell_value(&twice.cells[i], i % 2 ? METRIC_GAUGE : METRIC_COUNT, 60);
        require(isfinite(value.number) && value.coverage >= 0 && value.coverage <= 1);
    }
}

static bool shares_run(struct cursor input)
{
    CLEANUP(shares_deinit) struct shares shares = {0};
    if (shares_decode(&input, NULL, NULL, &shares) < 0)
        return false;
    for (size_t i = 0; i < shares.count; i++)
        sums_use(&shares.all[i].sums);
    require(shares_trim(&shares, 2) == 0);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    shares_encode(&shares, &bytes);
    return true;
}

static bool sums_run(struct cursor input)
{
    CLEANUP(sums_deinit) struct sums sums = {0}, one = {0}, again = {0};
    struct cursor copy = input;
    int one_status = sums_decode_one(&copy, 3, &one);
    if (sums_decode(&input, &sums) < 0)
        return false;
    require(one_status == 0 && one.count == (sums_find(&sums, 3) != NULL));
    sums_use(&sums);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    sums_encode(&sums, &bytes);
    copy = cursor_over(bytes.data, bytes.size);
    require(sums_decode(&copy, &again) == 0 && again.count == sums.count);
    return true;
}

static struct sums sums_make(void)
{
    struct sums sums = {.seconds = 60};
    const struct reading readings[] = {
        {value_exact(7)}, {value_make(VALUE_SCALED, 1.5, 0.5)}, {value_missing(VALUE_STARVED)}};
    for (uint32_t i = 0; i < ARRAY_SIZE(readings); i++) {
        struct cell cell = cell_from_reading(3 * i, i % 2, &readings[i], 60);
        sums_add_cell(&sums, &cell);
    }
    return sums;
}

static void sums_sow(struct seeds *seeds)
{
    CLEANUP(sums_deinit) struct sums sums = sums_make();
    struct buffer seed = {0};
    sums_encode(&sums, &seed);
    seeds_take(seeds, &seed);
}

static void shares_sow(struct seeds *seeds)
{
    CLEANUP(shares_deinit) struct shares shares = {0};
    struct share share = {.cpu_seconds = 1.5, .sums = sums_make()};
    for (uint64_t run = 1; run < 5; run++)
        shares_add(&shares, run, &share);
    sums_deinit(&share.sums);
    struct buffer seed = {0};
    shares_encode(&shares, &seed);
    seeds_take(seeds, &seed);
}

/* Merging and trimming lose no sample. */
static bool stacks_run(struct cursor input)
{
    CLEANUP(stacks_deinit) struct stacks stacks = {0}, merged = {0}, again = {0};
    if (stacks_decode(&input, &stacks) < 0)
        return false;
    require(is_printable(stacks.event.name));
    stacks_merge(&merged, &stacks, NULL, NULL);
    stacks_mark_recent(&merged);
    stacks_fold_small_jobs(&merged, 1, RUN_OTHERS);
    stacks_trim(&merged, 6);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    stacks_encode(&merged, &bytes);
    struct cursor encoded = cursor_over(bytes.data, bytes.size);
    require(stacks_decode(&encoded, &again) == 0 && blob_was_read_whole(&encoded));
    require(stacks_total(&again).samples == stacks_total(&stacks).samples);
    require(stacks_total(&again).weight == stacks_total(&stacks).weight);
    return true;
}

static void stacks_sow(struct seeds *seeds)
{
    CLEANUP(stacks_deinit) struct stacks stacks = {.event = {"cpu-clock", true}};
    int32_t caller = PROFILE_NO_CALLER;
    for (uint64_t i = 0; i < 12; i++)
        caller = stacks_add(&stacks, (struct stack){1 + i / 4, 1 + i % 7, 1 + i % 3,
                                                    i % 4 ? caller : PROFILE_NO_CALLER,
                                                    .tally = {i % 3, i % 3 * 1000}});
    struct buffer seed = {0};
    stacks_encode(&stacks, &seed);
    seeds_take(seeds, &seed);
}

/* The metrics and rules that the unit tests' saved state has. */
static const struct watch_request *request_get(void)
{
    static const struct metric metrics[] = {
        {"cpu_seconds", METRIC_COUNT, "system", "CPU time", "seconds", ""},
        {"page_faults", METRIC_COUNT, "system", "Page faults", "faults", ""},
        {"mem_bytes_per_sec", METRIC_GAUGE, "memory", "Memory traffic", "bytes/sec", ""},
    };
    static cfg_t *root;
    static struct alerts_options options;
    static struct watch_request request;
    if (root)
        return &request;
    const cfg_opt_t schema[] = {SECTION("alerts", alerts_schema), CFG_END()};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append_text(&text, "alerts { rule faults { metric = page_faults }\n"
                              "rule bus { metric = mem_bytes_per_sec above = 9G } }\n");
    require(settings_parse("f", &text, schema, &root, NULL) == 0);
    require(alerts_options_read(cfg_getsec(root, "alerts"), &options, NULL) == 0);
    struct catalogue *catalogue = catalogue_create();
    for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
        catalogue_add(catalogue, &metrics[i], NULL);
    require(watch_add_metrics(catalogue, NULL) == 0);
    request = (struct watch_request){&options, catalogue, catalogue, 60 * NS_PER_SEC, 7};
    return &request;
}

static void window_fill(struct window *window, int64_t start)
{
    window->start = start;
    window->seconds = 60;
    window_set(window, "cpu_seconds", value_exact(60));
    window_set(window, "page_faults", value_exact(6000));
    window_set(window, "mem_bytes_per_sec", value_exact(1e9));
}

/* The next minutes of the service that the saved state knows. */
static void watch_go_on(struct watch *watch)
{
    struct catalogue *catalogue = (struct catalogue *)request_get()->catalogue;
    struct job job = {RUN_FIRST_JOB, .scheduler = "systemd", .id = "web.service", .alias = "web"};
    for (int64_t start = 1766625600; start < 1766625600 + 3 * 60; start += 60) {
        CLEANUP(window_release) struct window *window = window_create(catalogue);
        window_fill(window, start);
        window_fill(window_add_usage(window, &job, catalogue)->window, start);
        window->profile = profile_create();
        profile_set_event(window->profile, &(struct sampled_event){"cpu-clock", true});
        int stack =
            profile_stack(window->profile, PROFILE_NO_CALLER, (struct frame){"parse", "web"});
        profile_add_portion(window->profile,
                            (struct portion){job.run, stack, {1140, 60 * NS_PER_SEC}});
        watch_observe(watch, window);
        for (size_t i = 0; i < window->finding_count; i++)
            require(is_printable(finding_describe(&window->findings[i]).text));
    }
    json_decref(watch_list(watch, JOB_NO_UID));
}

/* The state without its checksum. What a watch saves, it can restore. */
static bool watch_run(struct cursor input)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0}, saved = {0};
    buffer_append(&bytes, input.next, input.left);
    uint64_t checksum = 0xcbf29ce484222325;
    while (input.left > 0)
        checksum = (checksum ^ cursor_u8(&input)) * 0x100000001b3;
    buffer_append(&bytes, &(uint64_t){htole64(checksum)}, sizeof checksum);
    CLEANUP(watch_destroy) struct watch *watch = NULL;
    require(watch_create(request_get(), &watch, NULL) == 0);
    struct error err = {""};
    if (!is_taken(watch_restore(watch, bytes.data, bytes.size, &err), &err))
        return false;
    watch_go_on(watch);
    require(watch_open_count(watch) <= FINDINGS_MAX_OPEN);
    watch_encode(watch, &saved);
    require(watch_restore(watch, saved.data, saved.size, NULL) == 0);
    return true;
}

static void watch_sow(struct seeds *seeds)
{
    struct buffer file = {0};
    require(file_read(SOURCE_DIR "/tests/unit/alerts/format1.watch", 1 << 16, &file) == 0);
    buffer_truncate(&file, file.size - sizeof(uint64_t));
    seeds_take(seeds, &file);
}

/* The two wrappings of a blob: a checksum, or a zstd frame. */
static bool wrapping_run(struct cursor input)
{
    static struct packer packer;
    struct cursor contents = blob_unseal(input);
    require(contents.left <= input.left);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    return blob_expand(&packer, input, &bytes) == 0 || !contents.failed;
}

static void wrappings_sow(struct seeds *seeds)
{
    struct buffer sealed = {0}, packed = {0};
    struct packer packer = {0};
    buffer_append_text(&sealed, "contents");
    blob_seal(&sealed);
    seeds_take(seeds, &sealed);
    buffer_printf(&packed, "%100s", "contents");
    blob_compress(&packer, &packed);
    seeds_take(seeds, &packed);
    packer_deinit(&packer);
}

static const struct fuzz_parser parsers[] = {
    {"sums", sums_run, NULL, sums_sow},
    {"shares", shares_run, NULL, shares_sow},
    {"stacks", stacks_run, NULL, stacks_sow},
    {"alerts", watch_run, NULL, watch_sow},
    {"wrapping", wrapping_run, NULL, wrappings_sow},
};
FUZZ_TARGET(stored, parsers);
