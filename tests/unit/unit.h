/* cmocka with the headers that it needs first, and seeded random numbers. */
#ifndef MPITRACE_TESTS_UNIT_H
#define MPITRACE_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "trace/base/map.h"

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return hash_combine(0, ++*seed) % limit;
}

#endif
