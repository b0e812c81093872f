/* A set of spans of time in which something was not recorded, and the time that lies between them.
 */
#ifndef MPITRACE_MODEL_GAPS_H
#define MPITRACE_MODEL_GAPS_H

#include <stdbool.h>

#include "trace/base/array.h"
#include "trace/base/order.h"

struct gap {
    uint64_t begin, end;
    uint64_t before; /* the ticks in all earlier gaps */
};

typedef ARRAY(struct gap) gap_array;

/* Sorts them, and joins those that touch. The other functions need that. */
void gaps_unite(gap_array *gaps);

/* The ticks in gaps up to `time`. */
uint64_t gaps_until(const gap_array *gaps, uint64_t time);

/* The ticks from `begin` to `end` that lie in no gap. */
static inline uint64_t gaps_outside(const gap_array *gaps, uint64_t begin, uint64_t end)
{
    if (end <= begin)
        return 0;
    return end - begin - (gaps->count ? gaps_until(gaps, end) - gaps_until(gaps, begin) : 0);
}

/* Since when there has been no gap: 0 if there was none before `time`, and `time` within one. */
uint64_t gaps_none_since(const gap_array *gaps, uint64_t time);

/* Takes the last part without gaps off the span from `from` to `*to`. False if none is left. */
bool gaps_take_last_part(const gap_array *gaps, uint64_t from, uint64_t *to, uint64_t *begin,
                         uint64_t *end);

#endif
