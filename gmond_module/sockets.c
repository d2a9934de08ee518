#include "gmond_module/sockets.h"

#include <string.h>

#define SUFFIX "_socket"

/* The metrics of the sockets follow that of their node. Returns the index after the last. */
static size_t end_of_sockets(const struct catalogue *catalogue, size_t node)
{
    const char *stem = catalogue->metrics[node].name;
    size_t length = strlen(stem);
    size_t end = node + 1;
    while (end < catalogue->count && strncmp(catalogue->metrics[end].name, stem, length) == 0 &&
           strncmp(catalogue->metrics[end].name + length, SUFFIX, strlen(SUFFIX)) == 0)
        end++;
    return end;
}

bool sockets_admit(const struct catalogue *catalogue, size_t index, size_t most)
{
    size_t wanted = 0;
    size_t node = 0;
    while (node < index) {
        size_t end = end_of_sockets(catalogue, node);
        wanted += end - node - 1;
        node = end;
    }
    return node == index || wanted <= most;
}
