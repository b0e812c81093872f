/* MPITRACE_COUNTERS: each thread's counters, read before the ENTER and LEAVE of calls and regions.
 */
#ifndef MPITRACE_INSIDE_COUNTERS_H
#define MPITRACE_INSIDE_COUNTERS_H

#include "pmpi/inside/metrics.h"
#include "pmpi/record/thread.h"

enum { COUNTERS_MOST = METRICS_MOST_IN_SET };

/* Tries the counters on the calling thread, and defines those that work. Returns whether any do. */
bool counters_prepare(void);

/* Why the counter at this place in the user's list is left out, or NULL. */
const char *counters_refusal(size_t index);

/* Reads the calling thread's counters. Both do nothing if there are none. */
void counters_read(struct thread *thread);

/* For a signal handler on that thread. */
bool counters_are_being_read(const struct thread *thread);

/* Writes the thread's last values as a READING. */
void counters_put(struct thread *thread);

void counters_end_thread(struct thread *thread);

#endif
