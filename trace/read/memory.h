/* Refuses a trace that is too big for the memory, before the kernel ends the process for it. */
#ifndef MPITRACE_READ_MEMORY_H
#define MPITRACE_READ_MEMORY_H

#include <stdint.h>

#include "trace/base/status.h"

/* The least of the machine's memory, the limits of the process's cgroups, and its own limits. */
uint64_t memory_limit(void);

/* Before reading: fails if this many events cannot fit. */
trace_status memory_check_events(uint64_t limit, uint64_t events);

/* While reading: fails if what is in use leaves the analyses no room. */
trace_status memory_check_use(uint64_t limit);

/* Passes a status on. For a lack of memory, it first sets an error that says what to do. */
trace_status memory_advise(trace_status status);

#endif
