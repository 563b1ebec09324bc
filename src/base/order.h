/* Comparisons of numbers, for sorting and searching. */
#pragma once

#include <stdint.h>

/* What a comparison function returns for two numbers. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static inline int int64_compare(const void *first, const void *second)
{
    return ORDER_OF(*(const int64_t *)first, *(const int64_t *)second);
}

static inline int uint64_compare(const void *first, const void *second)
{
    return ORDER_OF(*(const uint64_t *)first, *(const uint64_t *)second);
}
