/*
 * The tracer's clock: the invariant time-stamp counter (the virtual counter on aarch64), or else
 * CLOCK_MONOTONIC. The merger turns ticks into nanoseconds from pairs of readings.
 */
#ifndef MPITRACE_RECORD_CLOCK_H
#define MPITRACE_RECORD_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "pmpi/guest/guest.h"

struct clock_values {
    uint64_t ticks, monotonic, realtime;
};

extern __attribute__((visibility("hidden"))) bool clock_uses_counter;

uint64_t clock_nanoseconds(clockid_t clock);

/* Only where clock_uses_counter. */
static inline uint64_t clock_counter(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static inline uint64_t clock_now(void)
{
    return likely(clock_uses_counter) ? clock_counter() : clock_nanoseconds(CLOCK_MONOTONIC);
}

void clock_choose(bool monotonic);
struct clock_values clock_read_all(void);

/* An estimate from the time since clock_choose(). */
uint64_t clock_ticks_per_second(void);

/* Equal for processes that read the very same clocks. */
uint64_t clock_domain(const char *host);

#endif
