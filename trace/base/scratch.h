/* Files for what does not fit in memory. They have no name, so nothing is left after a kill. */
#ifndef MPITRACE_BASE_SCRATCH_H
#define MPITRACE_BASE_SCRATCH_H

#include "trace/base/status.h"

/* Returns a descriptor, or -1 with errno. */
int scratch_open(const char *folder);

/* Reports the failure, in errno, of an operation on such a file. */
trace_status scratch_fail(const char *folder);

#endif
