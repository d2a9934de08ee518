#include "alerts/watch/codec.h"

#include <endian.h>
#include <math.h>

#include "base/text.h"

uint64_t codec_number(struct codec *codec, uint64_t number, uint64_t most)
{
    if (codec->out) {
        buffer_put_varint(codec->out, MIN(number, most));
        return number;
    }
    number = cursor_varint(codec->in);
    if (number > most)
        cursor_fail(codec->in);
    return number > most ? 0 : number;
}

double codec_real(struct codec *codec, double number)
{
    union {
        double real;
        uint64_t bits;
    } word = {isfinite(number) ? number : 0};
    if (codec->out) {
        word.bits = htole64(word.bits);
        buffer_append(codec->out, &word, sizeof word);
        return number;
    }
    word.bits = le64toh(cursor_u64(codec->in));
    if (!isfinite(word.real))
        cursor_fail(codec->in);
    return codec->in->failed ? 0 : word.real;
}

float codec_float(struct codec *codec, float number)
{
    union {
        float real;
        uint32_t bits;
    } word = {isfinite(number) ? number : 0};
    word.bits = (uint32_t)codec_number(codec, word.bits, UINT32_MAX);
    if (codec->in && !isfinite(word.real))
        cursor_fail(codec->in);
    return isfinite(word.real) ? word.real : 0;
}

void codec_text(struct codec *codec, char *text, size_t size)
{
    if (codec->out) {
        buffer_put_text(codec->out, text);
        return;
    }
    if (!text_copy(text, size, cursor_text(codec->in)))
        cursor_fail(codec->in);
    text_make_printable(text);
}
