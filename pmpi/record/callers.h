/*
 * Who made a call: the program, and at which address, or the MPI for its own purposes. A call
 * through a Fortran or C++ binding belongs to the line that called the binding.
 */
#ifndef MPITRACE_RECORD_CALLERS_H
#define MPITRACE_RECORD_CALLERS_H

#include "pmpi/record/functions.h"
#include "pmpi/record/thread.h"

/*
 * The return address in the program, or 0 for a call that the MPI made itself. `frame` lies in the
 * wrapper's stack frame.
 */
uintptr_t callers_find_site(struct thread *thread, const struct function *function,
                            uintptr_t return_address, const void *frame);

/* For a thread with `has_stale_sites`. */
void callers_forget_sites(struct thread *thread);

/* Writes a FRAME record for each of up to `count` callers above the site. */
void callers_record_stack(struct thread *thread, uintptr_t site, unsigned count);

#endif
