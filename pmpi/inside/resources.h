/*
 * What the process uses: memory, CPU time, involuntary context switches, bytes read and written,
 * and the CPUs that it may run on. The tracer's own share is taken off where it is known.
 */
#ifndef MPITRACE_INSIDE_RESOURCES_H
#define MPITRACE_INSIDE_RESOURCES_H

#include "pmpi/record/stream.h"

struct thread_usage {
    uint64_t cpu_time, involuntary_switches;
};

/* Writes a READING. The first is the start, and is made on a thread of the program. */
void resources_observe(struct stream *stream);
void resources_finish(void);

/* Call before the tracer reads or writes, if the size is known. Safe in a signal handler. */
void resources_discount_read(uint64_t bytes);
void resources_discount_written(uint64_t bytes);

/* A thread of the tracer's calls this now and then, with the same `so_far`, at first zero. */
void resources_discount_thread(struct thread_usage *so_far);

#endif
