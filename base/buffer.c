#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (size > SIZE_MAX / 4 - buffer->size)
        buffer->failed = true;
    if (buffer->failed)
        return NULL;
    size_t needed = buffer->size + size + 1;
    if (needed > buffer->capacity) {
        size_t capacity = MAX(needed, buffer->capacity + buffer->capacity / 2 + 64);
        char *data = realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
        data[buffer->size] = '\0';
    }
    return buffer->data + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    char *room = buffer_reserve(buffer, size);
    if (!room || size == 0)
        return;
    memcpy(room, bytes, size);
    buffer_commit(buffer, size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = buffer_reserve(buffer, length < 0 ? SIZE_MAX : (size_t)length);
    if (!room)
        return;
    va_start(arguments, format);
    vsnprintf(room, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer_commit(buffer, (size_t)length);
}

void buffer_put_varint(struct buffer *buffer, uint64_t number)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (uint8_t)(number | 0x80);
    bytes[size++] = (uint8_t)number;
    buffer_append(buffer, bytes, size);
}

void buffer_put_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text) + 1);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    buffer->failed = false;
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    if (size == 0)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

void *array_push(void *array_address, size_t *count, size_t element_size)
{
    char *array;
    memcpy(&array, array_address, sizeof array);
    bool may_be_full = (*count & (*count - 1)) == 0;
    if (may_be_full) {
        array = reallocarray(array, *count ? *count * 2 : 1, element_size);
        if (!array)
            return NULL;
        memcpy(array_address, &array, sizeof array);
    }
    return memset(array + (*count)++ * element_size, 0, element_size);
}
