#include "gmond_module/sockets.h"

bool sockets_admit(const struct catalogue *catalogue, size_t index, size_t most)
{
    size_t wanted = 0;
    size_t node = 0;
    while (node < index) {
        size_t sockets = catalogue_sockets_after(catalogue, node);
        wanted += sockets;
        node += sockets + 1;
    }
    return node == index || wanted <= most;
}
