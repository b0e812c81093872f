/*
 * MPITRACE_SAMPLE. A thread of the tracer's looks out for threads that have begun to compute, and
 * starts their samplers, and for objects that have been loaded. So nothing needs to be wrapped,
 * and a thread that only sleeps gets neither a timer nor a location in the trace.
 */
#ifndef MPITRACE_INSIDE_SAMPLING_SCOUT_H
#define MPITRACE_INSIDE_SAMPLING_SCOUT_H

/* On the thread that initialised MPI. Returns what cannot be sampled and why, or NULL. */
const char *scout_start(void);

/* Keeps the calling thread, the monitor, from being sampled. */
void scout_spare_monitor(void);

void scout_stop(void);

#endif
