/* What comes over a socket: messages and their profiles, questions to history, HTTP requests. */
#include <math.h>

#include "history/answers/request.h"
#include "model/message.h"
#include "profiler/protocol.h"
#include "prometheus/http.h"
#include "statsd/address.h"
#include "tests/fuzz/fuzz.h"

static void finding_try(const struct finding *finding)
{
    require(is_printable(finding_describe_at(finding, 1766631600).text));
    require(is_printable(finding_command(finding).text));
    char summary[128];
    finding_summarize(finding, 1766631600, summary, sizeof summary);
    require(is_printable(summary) && !strpbrk(summary, "<>&\""));
}

/* As the gmond module and the commands read it. */
static bool window_try(const struct message *message)
{
    CLEANUP(catalogue_release) struct catalogue *catalogue = NULL;
    CLEANUP(window_release) struct window *window = NULL;
    struct error err = {""};
    const json_t *body = message->body;
    if (!is_taken(catalogue_from_json(json_object_get(body, "catalogue"), &catalogue, &err),
                  &err) ||
        !is_taken(window_from_json(json_object_get(body, "window"), catalogue, &window, &err),
                  &err))
        return false;
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct metric *metric = &catalogue->metrics[i];
        const struct reading *reading = &window->readings[i];
        require(metric_check_name(metric->name, NULL) == 0);
        require(is_printable(metric->title) && is_printable(metric->units));
        require(is_printable(metric->group) && is_printable(metric->description));
        require(isfinite(reading->value.number) && (!reading->text || is_printable(reading->text)));
        require(reading->value.coverage >= 0 && reading->value.coverage <= 1);
    }
    for (size_t i = 0; i < window->finding_count; i++)
        finding_try(&window->findings[i]);
    json_decref(live_window_to_json(window, RANK_BY_FUNCTION, 3));
    return true;
}

static bool question_try(const struct message *message)
{
    struct request request;
    struct error err = {""};
    if (!is_taken(request_parse(message->body, (struct viewer){0}, &request, &err), &err))
        return false;
    require(request.from < request.to && request.limit <= REQUEST_MAX_LIMIT);
    require(request.points >= 1 && request.points <= REQUEST_MAX_POINTS);
    return true;
}

static bool options_try(const struct message *message)
{
    static struct profiler_options options;
    json_t *json = json_object_get(message->body, "options");
    struct error err = {""};
    return json && is_taken(profiler_options_from_json(json, &options, &err), &err);
}

static bool messages_run(struct cursor input)
{
    CLEANUP(buffer_deinit) struct buffer stream = {0};
    buffer_append(&stream, input.next, input.left);
    for (bool is_good = false;;) {
        CLEANUP(message_deinit) struct message message = {0};
        struct error err = {""};
        size_t size = stream.size;
        int status = message_read(&stream, &message, &err);
        if (status == -EAGAIN || !is_taken(status, &err))
            return is_good;
        require(stream.size < size);
        if (message.profile)
            profile_require_sound(message.profile);
        is_good |= window_try(&message) || question_try(&message) || options_try(&message);
    }
}

static void messages_sow(struct seeds *seeds)
{
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    catalogue_add(catalogue, &(struct metric){"ipc", METRIC_GAUGE, "g", "t", "u", "d"}, NULL);
    catalogue_add(catalogue, &(struct metric){"top", METRIC_TEXT, "hot", "t", "", ""}, NULL);
    CLEANUP(window_release) struct window *window = window_create(catalogue);
    window->seconds = 60;
    window_set(window, "ipc", value_make(VALUE_SCALED, 1.5, 0.5));
    window_set_text(window, "top", "main", value_exact(0));
    window_add_finding(window,
                       &(struct finding){7, FINDING_FUNCTION, .metric = "ipc", .workload = "web",
                                         .before = 1, .after = 2, .usual_from = 1766620000,
                                         .usual_to = 1766620600, .since = 1766630000,
                                         .job = {9, .id = "7", .name = "a b"}, .function = "f"});
    CLEANUP(profile_destroy) struct profile *profile = fuzz_profile();
    struct buffer seed = {0};
    message_write(json_pack("{so so}", "catalogue", catalogue_to_json(catalogue), "window",
                            live_window_to_json(window, RANK_BY_FUNCTION, 0)),
                  profile, &seed);
    seeds_take(seeds, &seed);
    struct profiler_options options = {.event = "cpu-clock", .target_count = 1};
    message_write(json_pack("{so}", "options", profiler_options_to_json(&options)), NULL, &seed);
    seeds_take(seeds, &seed);
}

static bool profile_run(struct cursor input)
{
    CLEANUP(profile_destroy) struct profile *profile = NULL, *again = NULL;
    struct error err = {""};
    if (!is_taken(profile_decode(input.next, input.left, &profile, &err), &err))
        return false;
    profile_require_sound(profile);
    CLEANUP(buffer_deinit) struct buffer first = {0}, second = {0};
    profile_encode(profile, &first);
    require(profile_decode(first.data, first.size, &again, NULL) == 0);
    profile_encode(again, &second);
    require(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    json_decref(hot_to_json(profile, (enum rank_by)(input.left % (RANK_BY_CODE_CLASS + 1)), 5));
    require(profile_merge(again, profile, NULL, NULL) == 0);
    return true;
}

static void profiles_sow(struct seeds *seeds)
{
    CLEANUP(profile_destroy) struct profile *profile = fuzz_profile();
    struct buffer seed = {0};
    profile_encode(profile, &seed);
    seeds_take(seeds, &seed);
}

static bool http_run(struct cursor input)
{
    static struct page *page;
    if (!page) {
        page = page_create(PAGE_FRESH);
        buffer_append_text(&page->text, "up 1\n");
    }
    size_t size = MIN(input.left, HTTP_MAX_REQUEST_BYTES);
    CLEANUP(free) char *request = calloc(1, size + 1);
    cursor_copy(&input, request, size);
    struct http_answer answer;
    if (!http_answer(request, size, page, 0, &answer)) {
        require(size < HTTP_MAX_REQUEST_BYTES);
        return false;
    }
    require(answer.head_size < sizeof answer.head && memcmp(answer.head, "HTTP/1.1 ", 9) == 0);
    return strstr(answer.head, " 200 ") != NULL;
}

static bool address_run(struct cursor input)
{
    CLEANUP(free) char *text = fuzz_text(input);
    struct address address, again;
    struct error err = {""};
    if (!is_taken(address_parse(text, &address, &err), &err))
        return false;
    require(address_parse(address.text, &again, NULL) == 0 && again.port == address.port);
    require(strcmp(again.place, address.place) == 0);
    return true;
}

static const struct fuzz_parser parsers[] = {
    {"messages", messages_run,
     TEXTS("{\"request\":\"span\",\"from\":1,\"to\":2.5,\"by\":\"job\",\"limit\":3,\"run\":4}\n",
           "{\"request\":\"series\",\"name\":\"ipc\",\"points\":9,\"job\":\"7\"}\n"
           "{\"request\":\"jobs\",\"state\":\"ended\",\"user\":\"a\",\"event\":\"cpu\"}\n"),
     messages_sow},
    {"profile", profile_run, NULL, profiles_sow},
    {"http", http_run,
     TEXTS("GET /metrics?a HTTP/1.1\r\nAccept-Encoding: br, gzip;q=0.5\r\n\r\n",
           "HEAD /metrics HTTP/1.0\n\n", "GET / HTTP/1.1\r\n\r\n")},
    {"address", address_run,
     TEXTS("localhost:8125", "tcp://[::1]:9", "udp://127.0.0.1", "unix:///run/a", "/run/b")},
};
FUZZ_TARGET(protocol, parsers);
