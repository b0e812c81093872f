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

/* The ticks from `begin` to a later `end` that lie in gaps. */
__attribute__((pure, cold)) uint64_t gaps_inside(const gap_array *gaps, uint64_t begin,
                                                 uint64_t end);

/* The rest of them, or 0 if `end` is not later. */
static inline uint64_t gaps_outside(const gap_array *gaps, uint64_t begin, uint64_t end)
{
    if (end <= begin)
        return 0;
    return end - begin - (gaps->count ? gaps_inside(gaps, begin, end) : 0);
}

/* Since when there has been no gap: 0 if there was none before `time`, and `time` within one. */
__attribute__((pure)) uint64_t gaps_none_since(const gap_array *gaps, uint64_t time);

/* Takes the last part without gaps off the span from `from` to `*to`. False if none is left. */
bool gaps_take_last_part(const gap_array *gaps, uint64_t from, uint64_t *to, uint64_t *begin,
                         uint64_t *end);

#endif
