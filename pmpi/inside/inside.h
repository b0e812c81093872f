/*
 * What is recorded of the time between MPI calls: regions, instrumented functions, counters,
 * resources and samples. These are the moments in a recording's life at which they take part.
 */
#ifndef MPITRACE_INSIDE_INSIDE_H
#define MPITRACE_INSIDE_INSIDE_H

#include "pmpi/record/thread.h"
#include "trace/team/team.h"

/* At the first MPI call, once the settings are read. */
void inside_prepare(void);

/* Once the journal is open. Collective: what some ranks cannot record is said once for the job. */
void inside_start(const struct team *team);

/* On the monitor's thread, or while it has none, before each CLOCK record of its stream. */
void inside_observe(struct stream *monitor, bool on_own_thread);

/* On a thread that is ending, after everything that it had open was left. */
void inside_end_thread(struct thread *thread);

/* Before the streams are saved. */
void inside_finish(void);

#endif
