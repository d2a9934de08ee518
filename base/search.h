/* Searching what is in order. */
#pragma once

#include <stddef.h>

/*
 * The first `index` below `count` for which `condition` holds, or `count`. Once it holds, it must
 * hold for every later one.
 */
// NOLINTBEGIN(bugprone-macro-parentheses): a declarator cannot have them
#define SEARCH_FIRST(index, count, condition)                                                      \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            size_t index = low_ + (high_ - low_) / 2;                                              \
            if (condition)                                                                         \
                high_ = index;                                                                     \
            else                                                                                   \
                low_ = index + 1;                                                                  \
        }                                                                                          \
        low_;                                                                                      \
    })
// NOLINTEND(bugprone-macro-parentheses)
