#include "trace/base/order.h"

int compare_indexes(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

int compare_keys(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}
