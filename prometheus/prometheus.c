#include "prometheus/prometheus.h"

#include <string.h>

#include "host/clock.h"
#include "prometheus/exposition.h"
#include "prometheus/server.h"
#include "prometheus/textfile.h"

/* After two intervals, and this, a window is no longer shown. */
#define GRACE_NS (10 * NS_PER_SEC)

struct prometheus {
    struct event_base *loop;
    struct prometheus_options options;
    struct exposition exposition;
    enum page_state state;
    const struct window *window; /* the last one, while the page is fresh */
    struct event *overdue;
    struct http_server *server; /* NULL if it is off */
    struct textfile *textfile;  /* likewise */
    size_t page_bytes;
    uint64_t dropped; /* but for those of the present textfile */
};

static void page_renew(struct prometheus *prometheus)
{
    CLEANUP(page_release) struct page *page = page_create(prometheus->state);
    if (page && prometheus->window)
        exposition_write(&prometheus->exposition, prometheus->window, &page->text);
    else if (page)
        exposition_write_bare(&prometheus->exposition, page->state == PAGE_DOWN, &page->text);
    if (page && page->text.failed)
        page_release(TAKE(page));
    prometheus->dropped += !page;
    prometheus->page_bytes = page ? page->text.size : 0;
    if (prometheus->server)
        http_server_publish(prometheus->server, page);
    if (prometheus->textfile)
        textfile_publish(prometheus->textfile, page);
}

static void on_overdue(int fd UNUSED, short what UNUSED, void *context)
{
    struct prometheus *prometheus = context;
    window_release(TAKE(prometheus->window));
    prometheus->state = PAGE_DOWN;
    page_renew(prometheus);
}

static void window_expect(struct prometheus *prometheus)
{
    struct timeval limit = clock_timeval(2 * prometheus->options.interval_ns + GRACE_NS);
    evtimer_add(prometheus->overdue, &limit);
}

static void textfile_replace(struct prometheus *prometheus, struct textfile *next)
{
    if (prometheus->textfile) {
        prometheus->dropped += textfile_status(prometheus->textfile).dropped;
        textfile_publish(prometheus->textfile, NULL);
        textfile_destroy(prometheus->textfile);
    }
    prometheus->textfile = next;
}

int prometheus_configure(struct prometheus *prometheus, const struct prometheus_options *options,
                         struct error *err)
{
    bool has_new_port = !endpoint_equal(&options->listen, &prometheus->options.listen);
    bool has_new_path = strcmp(options->textfile, prometheus->options.textfile) != 0;
    struct http_server *server = NULL;
    struct textfile *textfile = NULL;
    int status = 0;
    if (has_new_port && options->listen.size > 0)
        status = http_server_create(prometheus->loop, &options->listen, &server, err);
    if (status == 0 && has_new_path && options->textfile[0])
        status = textfile_create(prometheus->loop, options->textfile, &textfile, err);
    if (status < 0) {
        http_server_destroy(server);
        return status;
    }
    if (has_new_port) {
        http_server_destroy(prometheus->server);
        prometheus->server = server;
    }
    if (has_new_path)
        textfile_replace(prometheus, textfile);
    prometheus->options = *options;
    prometheus->exposition.caps = options->caps;
    prometheus->exposition.interval_seconds = (double)options->interval_ns / NS_PER_SEC;
    window_expect(prometheus);
    page_renew(prometheus);
    return 0;
}

int prometheus_create(struct event_base *loop, const struct prometheus_options *options,
                      struct prometheus **out, struct error *err)
{
    CLEANUP(prometheus_destroy) struct prometheus *prometheus = calloc(1, sizeof *prometheus);
    if (!prometheus)
        return error_no_memory(err);
    prometheus->loop = loop;
    exposition_init(&prometheus->exposition, (double)clock_wall_ns() / NS_PER_SEC);
    prometheus->overdue = evtimer_new(loop, on_overdue, prometheus);
    int status =
        prometheus->overdue ? prometheus_configure(prometheus, options, err) : error_no_memory(err);
    if (status == 0)
        *out = TAKE(prometheus);
    return status;
}

void prometheus_destroy(struct prometheus *prometheus)
{
    if (!prometheus)
        return;
    if (prometheus->overdue)
        event_free(prometheus->overdue);
    http_server_destroy(TAKE(prometheus->server));
    on_overdue(-1, EV_TIMEOUT, prometheus);
    textfile_destroy(prometheus->textfile);
    exposition_deinit(&prometheus->exposition);
    free(prometheus);
}

void prometheus_publish(struct prometheus *prometheus, const struct window *window)
{
    exposition_count(&prometheus->exposition, window);
    window_release(prometheus->window);
    prometheus->window = window_retain(window);
    prometheus->state = PAGE_FRESH;
    window_expect(prometheus);
    if (prometheus_is_on(&prometheus->options))
        page_renew(prometheus);
}

uint64_t prometheus_dropped(const struct prometheus *prometheus)
{
    return prometheus->dropped +
           (prometheus->textfile ? textfile_status(prometheus->textfile).dropped : 0);
}

static const char *server_describe(const struct prometheus *prometheus, json_t *out)
{
    if (!prometheus->server)
        return "";
    struct http_server_status status = http_server_status(prometheus->server);
    json_object_update_new(out, json_pack("{ss sI sI sI}", "listen",
                                          endpoint_describe(&prometheus->options.listen).text,
                                          "scrapes", (json_int_t)status.scrapes, "clients",
                                          (json_int_t)status.clients, "clients_cut_off",
                                          (json_int_t)status.cut_off));
    return status.trouble;
}

static const char *textfile_describe(const struct prometheus *prometheus, json_t *out)
{
    if (!prometheus->textfile)
        return "";
    struct textfile_status status = textfile_status(prometheus->textfile);
    json_object_set_new(out, "textfile", json_from_text(prometheus->options.textfile));
    json_object_set_new(out, "written", json_integer((json_int_t)status.written));
    return status.trouble;
}

json_t *prometheus_status(const struct prometheus *prometheus)
{
    if (!prometheus || !prometheus_is_on(&prometheus->options))
        return json_pack("{ss ss}", "state", "disabled", "reason",
                         "the config has no prometheus section with `listen` or `textfile`");
    json_t *status = json_pack("{ss ss}", "state", "", "reason", "");
    const char *of_server = server_describe(prometheus, status);
    const char *of_file = textfile_describe(prometheus, status);
    CLEANUP(buffer_deinit) struct buffer reason = {0};
    buffer_printf(&reason, "%s%s%s", of_server, of_server[0] && of_file[0] ? ". Also: " : "",
                  of_file);
    if (reason.size == 0 && prometheus->state == PAGE_DOWN)
        buffer_append_text(&reason, "windows have stopped");
    const char *fine = prometheus->state == PAGE_STARTING ? "starting" : "active";
    json_object_update_new(status,
                           json_pack("{ss so sI sI}", "state", reason.size ? "failed" : fine,
                                     "reason", json_from_text(buffer_text(&reason)), "page_bytes",
                                     (json_int_t)prometheus->page_bytes, "dropped",
                                     (json_int_t)prometheus_dropped(prometheus)));
    return status;
}

int prometheus_probe(const struct prometheus_options *options, struct error *err)
{
    int status = options->listen.size > 0 ? http_server_check(&options->listen, err) : 0;
    return status == 0 && options->textfile[0] ? textfile_check(options->textfile, err) : status;
}
