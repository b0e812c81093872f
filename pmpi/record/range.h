/*
 * Ranges are the regions of NVTX and Kokkos. Unlike markers they need not nest: each has a key, by
 * which it is ended. One that is pushed and popped has the key of its stack. One that is started
 * has a key of its own, and any thread may end it.
 */
#ifndef MPITRACE_RECORD_RANGE_H
#define MPITRACE_RECORD_RANGE_H

#include "pmpi/record/region.h"

/*
 * Outside MPI calls. `number` is region_define()'s. Without `totals` the range only awaits its end,
 * and is not written. Returns false if there is no room for it.
 */
bool range_begin(struct thread *thread, uint64_t key, bool is_started, uint32_t number,
                 struct function_totals *totals);
void range_pop(struct thread *thread, uint64_t key);

/* Anywhere. Only its own thread can write the end, and does so when it next catches up. */
void range_end_started(uint64_t key);

/* Before the thread's regions are closed. */
void ranges_end_thread(struct thread *thread);

void ranges_write_ends(struct thread *thread);

/* Before a thread writes anything else, if it can. */
static inline void ranges_catch_up(struct thread *thread)
{
    if (unlikely(thread->has_ended_ranges) && !thread->open_calls)
        ranges_write_ends(thread);
}

#endif
