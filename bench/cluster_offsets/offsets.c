/* Prints, for each deaf host named, the seconds from the end of a minute to its first packet. */
#include <stdio.h>

#include "model/window.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        printf("%.6f\n",
               (double)window_spread_offset_ns(argv[i], 60 * NS_PER_SEC, WINDOW_WIDE_SPREAD_NS) /
                   NS_PER_SEC);
    return 0;
}
