/* Small macros and units that every folder uses. */
#pragma once

#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first_argument)                                                  \
    __attribute__((format(printf, format_index, first_argument)))
#define UNUSED __attribute__((unused))

#define NS_PER_SEC INT64_C(1000000000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_US INT64_C(1000)

#define SEC_PER_DAY INT64_C(86400)
