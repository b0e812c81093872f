/*
 * Blocks of memory that live in scratch files. Their addresses lie in a range that is left
 * unmapped, so they count for no limit, not even `ulimit -v`. Touching one raises SIGSEGV, whose
 * handler maps that part of the file, after unmapping everything if there is no room. The kernel's
 * page cache decides what is really written and read. For any thread.
 */
#ifndef MPITRACE_BASE_SPILL_PAGER_H
#define MPITRACE_BASE_SPILL_PAGER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "trace/base/status.h"

/* Both are called in a signal handler. The first says how many bytes may be mapped. */
typedef uint64_t pager_allowance(uint64_t mapped);

/* Ends the process, which cannot go on without a page. `folder` is NULL for a lack of memory. */
typedef void pager_abandon(const char *folder);

/* Before the threads that will use blocks are started. */
void pager_configure(pager_allowance *allowance, pager_abandon *abandon);

/* Asks for the allowance now, and keeps to it. */
void pager_review(void);

/* NULL if there is no room. A block is aligned to its size rounded up, or at least to a page. */
void *pager_allocate(size_t size);

/* As realloc(). A large block moves without being copied. */
void *pager_resize(void *block, size_t size);

void pager_free(void *block);

enum { PAGER_RANGE_BITS = 43 };
extern _Atomic uintptr_t pager_range; /* its addresses' high bits, or all ones */

static inline bool pager_holds(const void *address)
{
    return (uintptr_t)address >> PAGER_RANGE_BITS ==
           atomic_load_explicit(&pager_range, memory_order_relaxed);
}

/* Whether any block is allocated. */
bool pager_is_in_use(void);

/* Whether this thread is inside the pager, whose own arrays must be on the heap. */
bool pager_is_busy(void);

/* slots_check(), for any thread. */
trace_status pager_check(void);

#endif
