/*
 * Keeps a command within a cap on its memory. Once the heap has used its share, arrays are
 * allocated in scratch files instead. They are used through plain pointers, and pager.h maps the
 * parts that are in use. So code needs no change to work on more than fits, but it is only quick if
 * it stays for a while with what it has touched.
 *
 * The commands send calloc(), reallocarray(), free() and qsort() here; see viewer/cli/wrappers.c.
 * What comes from malloc() is never spilled, and nor are arrays of large items, which may hold
 * paths or locks. The kernel cannot see a part that is not mapped, so a spilled array must be
 * copied before it goes to a library that makes system calls with it.
 *
 * Nothing is spilled until spill_start(), which the tracer never calls. For any thread.
 */
#ifndef MPITRACE_BASE_SPILL_H
#define MPITRACE_BASE_SPILL_H

#include "trace/base/spill/pager.h"

enum { SPILL_LEAST_MEMORY = 16000000 };

struct spill_request {
    uint64_t memory; /* resident; `ulimit -v` and `ulimit -d` are kept besides */
    void (*note)(const char *format, ...) __attribute__((format(printf, 1, 2)));
    pager_abandon *abandon;
};

/* Once, before any thread uses the rest. */
void spill_start(const struct spill_request *request);

/* The lowest of the limits, or 0 before the start. */
uint64_t spill_cap(void);

/* As many of these threads as there is memory for. */
unsigned spill_threads(unsigned wanted);

/* Says about how much will be allocated. If that cannot fit, the heap leaves more to the pager. */
void spill_expect(uint64_t bytes);

/* While paused, new arrays stay on the heap. That is for work that bounds its own memory. */
void spill_pause(void);
void spill_resume(void);

/* Whether an array, which now has `held` bytes on the heap, should go to scratch. */
bool spill_is_due(size_t count, size_t item_size, size_t held);

/* As malloc(), in scratch if there is any. No two blocks share a cache line. */
void *spill_allocate(size_t size);

/* array_allocate_aligned() for an array that may be spilled. */
void *spill_allocate_aligned(size_t count, size_t item_size);

/* How much of the scratch can be mapped at once, or 0 if nothing is spilled. */
uint64_t spill_working_set(void);

/* Fails if what cannot be spilled has outgrown the cap. */
trace_status spill_check_heap(void);

#endif
