#include "cli/shared/feed.h"

#include <string.h>

void feed_close(struct feed *feed)
{
    remote_close(&feed->remote);
    catalogue_release(TAKE(feed->catalogue));
}

static int hello_take(struct feed *feed, const json_t *hello, struct error *err)
{
    feed->interval_sec = json_get_number(hello, "interval");
    feed->are_names_hidden = json_is_true(json_object_get(hello, "names_hidden"));
    catalogue_release(TAKE(feed->catalogue));
    return catalogue_from_json(json_object_get(hello, "catalogue"), &feed->catalogue, err);
}

int feed_open(struct feed *feed, const char *socket, bool should_follow, struct error *err)
{
    feed_close(feed);
    json_t *request =
        json_pack("{ss sb}", "request", should_follow ? "subscribe" : "window", "profile", true);
    CLEANUP(message_deinit) struct message hello = {0};
    int status = remote_open(&feed->remote, socket, request, err);
    if (status == 0)
        status = remote_receive(&feed->remote, REMOTE_PATIENCE_NS, &hello, err);
    if (status == 0)
        status = hello_take(feed, hello.body, err);
    if (status < 0)
        feed_close(feed);
    return status;
}

int feed_next(struct feed *feed, int64_t patience_ns, struct window **out, struct error *err)
{
    CLEANUP(message_deinit) struct message message = {0};
    int status;
    do {
        status = remote_receive(&feed->remote, patience_ns, &message, err);
        if (status == 0 && strcmp(json_get_text(message.body, "type"), "hello") == 0)
            status = hello_take(feed, message.body, err);
    } while (status == 0 && strcmp(json_get_text(message.body, "type"), "window") != 0);
    if (status == 0)
        status =
            window_from_json(json_object_get(message.body, "window"), feed->catalogue, out, err);
    if (status == 0)
        (*out)->profile = TAKE(message.profile);
    return status;
}
