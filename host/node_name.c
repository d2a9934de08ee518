#include "host/node_name.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

struct node_name node_name_read(void)
{
    struct node_name name = {""};
    const char *given = getenv(NODE_NAME_VARIABLE);
    if (given && given[0]) {
        TEXT_COPY(name.text, given);
        text_make_printable(name.text);
    } else if (gethostname(name.text, sizeof name.text) < 0 || !name.text[0]) {
        TEXT_COPY(name.text, "localhost");
    }
    return name;
}
