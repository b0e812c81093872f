/*
 * Decides which constructs are only totalled: those that are tiny, on a thread that has many such.
 * If a thread's records still come too fast, the whole rank takes longer constructs as tiny for a
 * while. docs/tracing.md states the figures.
 */
#ifndef MPITRACE_SOURCES_OPENMP_THRESHOLDS_H
#define MPITRACE_SOURCES_OPENMP_THRESHOLDS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "pmpi/guest/guest.h"

enum { FREQUENT_IN_SPAN = 64, MOST_BYTES_IN_SPAN = 4096 };

/* In ticks. Every thread reads them all the time, so they have a cache line to themselves. */
struct thresholds {
    _Alignas(64) _Atomic uint64_t tiny;
    uint64_t span, gap; /* the longest time that a total covers, and the longest pause within it */
};

extern __attribute__((visibility("hidden"))) struct thresholds thresholds;

/* What one thread has done lately. Zeroed at first. */
struct construct_rate {
    uint64_t since;
    uint32_t tiny_constructs, bytes;
    bool is_frequent;
};

void thresholds_start(void);
void rate_begin_span(struct construct_rate *rate, uint64_t now);

/* Whether rate_begin_span() is due. */
static inline bool rate_is_old(const struct construct_rate *rate, uint64_t now)
{
    return unlikely(now - rate->since > thresholds.span) ||
           unlikely(rate->bytes > MOST_BYTES_IN_SPAN);
}

static inline bool thresholds_is_tiny(uint64_t ticks)
{
    return ticks < atomic_load_explicit(&thresholds.tiny, memory_order_relaxed);
}

/* Counts a construct that has ended. Returns whether it is tiny and frequent. */
static inline bool rate_count(struct construct_rate *rate, uint64_t ticks)
{
    if (!thresholds_is_tiny(ticks))
        return false;
    return rate->is_frequent |= ++rate->tiny_constructs > FREQUENT_IN_SPAN;
}

#endif
