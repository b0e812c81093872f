/*
 * Files for what does not fit in memory. NFS keeps a file that is unlinked while open under a name
 * that cannot be removed, so they keep their own until they are closed. Their folder must be a
 * temporary one, which is removed after an interrupt or a kill.
 */
#ifndef MPITRACE_BASE_SCRATCH_H
#define MPITRACE_BASE_SCRATCH_H

#include "trace/base/status.h"

/* Returns a descriptor, or -1 with errno. */
int scratch_open(const char *folder);

/* Closes and removes it. */
void scratch_close(int file);

/* Reports the failure, in errno, of an operation on such a file. */
trace_status scratch_fail(const char *folder);

#endif
