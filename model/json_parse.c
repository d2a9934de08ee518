/*
 * Jansson 2.14 takes no notice when its buffer for a token cannot grow: it then loses a character,
 * aborts or reads past the buffer. So it is given `["padding", TEXT]`, which makes the buffer grow
 * while that is harmless, and gets no further if that has failed.
 */
#include <errno.h>
#include <string.h>

#include "model/json.h"

enum piece {
    PIECE_OPENING,
    PIECE_PADDING,
    PIECE_JOINT,
    PIECE_TEXT,
    PIECE_CLOSING,
    PIECE_COUNT,
};

struct feed {
    struct {
        const char *bytes; /* NULL for blanks */
        size_t left;
    } pieces[PIECE_COUNT];
    enum piece at;
};

/* The buffer doubles, so just past a power of two there is room for the closing quote too. */
static size_t padding_for(const char *text, size_t size)
{
    size_t padding = 16;
    size_t stretch = 0; /* since the last quote; no token is much longer than the longest */
    for (size_t i = 0; i < size; i++) {
        bool is_escape = text[i] == '\\';
        stretch = text[i] == '"' ? 0 : stretch + 1 + is_escape;
        i += is_escape;
        if (stretch > padding)
            padding *= 2;
    }
    return padding;
}

static size_t feed_take(void *out, size_t room, void *context)
{
    struct feed *feed = context;
    while (feed->at < PIECE_COUNT && feed->pieces[feed->at].left == 0)
        feed->at++;
    if (feed->at == PIECE_COUNT || (feed->at == PIECE_JOINT && errno == ENOMEM))
        return 0;
    size_t size = MIN(room, feed->pieces[feed->at].left);
    feed->pieces[feed->at].left -= size;
    if (!feed->pieces[feed->at].bytes) {
        memset(out, ' ', size);
        return size;
    }
    memcpy(out, feed->pieces[feed->at].bytes, size);
    feed->pieces[feed->at].bytes += size;
    return size;
}

int json_parse(const char *text, size_t size, json_t **out)
{
    struct feed feed = {
        {{"[\"", 2}, {NULL, padding_for(text, size)}, {"\",", 2}, {text, size}, {"]", 1}},
        PIECE_OPENING};
    errno = 0;
    CLEANUP(json_decref) json_t *both = json_load_callback(feed_take, &feed, 0, NULL);
    *out = json_array_size(both) == 2 ? json_incref(json_array_get(both, 1)) : NULL;
    if (*out)
        return 0;
    return errno == ENOMEM ? -ENOMEM : -EBADMSG;
}
