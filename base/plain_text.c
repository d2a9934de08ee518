#include "base/plain_text.h"

#include <iconv.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/text.h"

static bool is_utf16(const struct buffer *content)
{
    const char *text = buffer_text(content);
    return text_starts_with(text, "\xff\xfe") || text_starts_with(text, "\xfe\xff");
}

static int utf16_convert(struct buffer *content)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    size_t in_left = content->size;
    size_t out_left = content->size * 2;
    char *in = content->data;
    char *next = buffer_reserve(&out, out_left);
    if (!next)
        return -ENOMEM;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return -EILSEQ;
    size_t result = iconv(converter, &in, &in_left, &next, &out_left);
    iconv_close(converter);
    buffer_commit(&out, content->size * 2 - out_left);
    buffer_truncate(content, 0);
    buffer_append(content, out.data, out.size);
    return result == (size_t)-1 ? -EILSEQ : buffer_status(content);
}

static void line_ends_unify(struct buffer *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->size; i++)
        if (text->data[i] != '\r')
            text->data[kept++] = text->data[i];
        else if (text->data[i + 1] != '\n')
            text->data[kept++] = '\n';
    buffer_truncate(text, kept);
}

bool plain_text_is_binary(const struct buffer *start)
{
    return !is_utf16(start) && strlen(buffer_text(start)) != start->size;
}

int plain_text_decode(struct buffer *content)
{
    int status = is_utf16(content) ? utf16_convert(content) : buffer_status(content);
    if (status < 0)
        return status;
    if (text_starts_with(buffer_text(content), "\xef\xbb\xbf"))
        buffer_consume(content, 3);
    if (strlen(buffer_text(content)) != content->size)
        return -EILSEQ;
    line_ends_unify(content);
    return 0;
}
