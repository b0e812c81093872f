/*
 * Regions: named intervals on a thread, other than MPI calls. A LEAVE record ends whatever is
 * innermost, so all sources share one stack of open regions and instrumented functions for each
 * thread. The records then nest in whatever order regions are begun and ended.
 */
#ifndef MPITRACE_RECORD_REGION_H
#define MPITRACE_RECORD_REGION_H

#include <otf2/OTF2_Definitions.h>

#include "pmpi/record/recorder.h"
#include "pmpi/record/thread.h"

enum { REGION_LONGEST_NAME = 255 };

/* On a rank. It is also the number that all further names share. */
enum { REGION_MOST_NAMES = 10000 };

enum region_result {
    REGION_OK,          /* also when nothing is being recorded */
    REGION_TOO_DEEP,    /* it was not begun, since the stack is full */
    REGION_NOT_OPEN,    /* there was nothing to end */
    REGION_ENDED_INNER, /* regions that were open inside it have ended too */
};

/*
 * On the calling thread, which may be any, but not in a signal handler. A region is defined when it
 * is first begun. Both do nothing inside an MPI call, whose end the region could cross.
 */
enum region_result region_begin(const char *name, OTF2_Paradigm paradigm, OTF2_RegionRole role);
enum region_result region_end(const char *name, OTF2_Paradigm paradigm);

/* In a section: the journal's number of a region. Its name may be long. */
uint64_t region_define(const char *name, OTF2_Paradigm paradigm, OTF2_RegionRole role);

/* The calling thread's state, or NULL once recording is over or without memory. */
static inline struct thread *region_thread(void)
{
    if (recorder.modes & RECORDER_OFF)
        return NULL;
    struct thread *thread = thread_current();
    return likely(thread) ? thread : thread_register();
}

/* Whether a region that the thread begins now is written. */
static inline bool region_is_recorded(const struct thread *thread)
{
    unsigned modes = recorder.modes;
    /* Until MPI_Init there is no file, so a part of the first block must do. */
    return !(modes & (RECORDER_PAUSED | RECORDER_STOPPED)) &&
           !(modes & RECORDER_WAITING &&
             thread->calls.slot->block.size > thread->calls.capacity / 4);
}

/* The recorded calls of one function on one thread. Its address also identifies the function. */
struct function_totals {
    uint64_t calls, ticks;
};

/*
 * An instrumented function is a region that the merger names from its address. Returns false if it
 * was not begun: inside an MPI call, or on a full stack.
 */
bool region_begin_function(struct thread *thread, const void *address,
                           struct function_totals *totals);
void region_end_function(struct thread *thread, const struct function_totals *totals);

/* For range.h. The first returns false on a full stack. A `time` of zero is now. */
bool region_begin_range(struct thread *thread, uint64_t key, uint32_t number,
                        struct function_totals *totals);
void region_end_range(struct thread *thread, uint64_t key, uint64_t time);

/*
 * A scope is an interval that only its own end may end, such as an OpenMP construct. It sets the
 * thread's `region_floor` to the depth at its begin. A region from outside that is ended within it
 * lasts until the scope ends, and one that is still open then is left with it.
 *
 * Call the first before the scope's LEAVE, and the second after it, with the floor put back. Both
 * are needed only if there are regions above the floor.
 */
void regions_leave_scope(struct thread *thread);
void regions_end_returned(struct thread *thread);

#endif
