/*
 * The CPU time and I/O that the tracer itself causes, which the resources source takes off the
 * process's totals. The bytes are also taken off the calling thread's.
 */
#ifndef MPITRACE_RECORD_USAGE_H
#define MPITRACE_RECORD_USAGE_H

#include <stdint.h>
#include <time.h>

#include "trace/rules/properties.h"

extern _Atomic uint64_t usage_of_tracer[RESOURCE_COUNT];

/* Call before the tracer reads or writes, if the size is known. Safe in a signal handler. */
void usage_count_read(uint64_t bytes);
void usage_count_written(uint64_t bytes);

struct cpu_usage {
    uint64_t cpu_time, involuntary_switches;
};

/* Of the thread or the process: `who` is the argument of getrusage() that fits the clock. */
struct cpu_usage usage_read_cpu(clockid_t clock, int who);

/* A thread of the tracer's calls this now and then, with the same `so_far`, at first zero. */
void usage_count_thread(struct cpu_usage *so_far);

#endif
