/* Runs independent jobs on several threads, and tells a command how far long work has come. */
#ifndef MPITRACE_BASE_WORKERS_H
#define MPITRACE_BASE_WORKERS_H

#include <stddef.h>
#include <stdint.h>

#include "trace/base/status.h"

/* May be called from any thread. `stage` is a verb such as "reading". */
typedef void progress_callback(const char *stage, uint64_t done, uint64_t total);

/* `worker` is below the number of threads, so that it can index state kept per thread. */
typedef trace_status workers_job(void *context, size_t index, unsigned worker);

/* The number of cores that this process may run on. */
unsigned workers_available(void);

/*
 * Calls `job` for every index below `count`, on up to `threads` threads, the caller's included.
 * After a failure no further job starts, and its status and message become the caller's.
 */
trace_status workers_run(unsigned threads, size_t count, workers_job *job, void *context);

#endif
